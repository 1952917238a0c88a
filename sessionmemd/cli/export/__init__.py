"""One branch of a session as a file for a colleague: a web page, or Markdown.

    source.py         fetches the branch, its notes and its facts, and masks them
    composing.py      from those to a Document; start here
    document.py       what both formats show, as plain data
    steps.py          a tool call as a line and its panels, with diffs for edits
    cited_notes.py    the notes as a summary, with a link for each citation
    excerpt.py        drops control codes, and the middle of long output

page.py renders a Document as HTML, with page.html, page.css and highlighting.py, and markdown.py as
Markdown. prose.py tells both whose words are Markdown.
"""
