"""Projects: which sessions and memories belong together.

A *place* is one clone of a repository with its worktrees, or a plain folder. Its key never
changes, so sessions and memories are stored under that. A *project* is the places that share a
remote or were merged. It is worked out from them, so joining and parting moves no data.

    directory.py    what the daemon asks: the project of a folder, its keys, merging
    locator.py      which place a folder is in, even if it was moved, replaced or removed
    places.py       the places, and their files
    grouping.py     places into projects, and each project's name
    exclusions.py   `projects.exclude`, with patterns.py

git.py reads a repository. remotes.py and paths.py know how URLs and folders are spelled.
"""
