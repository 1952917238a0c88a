"""Claude Code's transcripts, which the Claude Agent SDK also sends to `DaemonStore`.

`parentUuid` does not give the conversation: results of parallel calls hang under their own calls,
messages hang under bookkeeping, and some parents don't exist. So the file's order holds, and only a
*rewind* makes a branch: a second prompt in the same place displaces the first and all after it.
"""

import posixpath
import re
from collections.abc import Container, Iterator
from urllib.parse import unquote

from msgspec import field
from msgspec.structs import replace

from sessionmemd.agents.claude_code.commands import find_command
from sessionmemd.agents.claude_code.terminals import Terminals
from sessionmemd.agents.claude_code.usage import read_response, read_running_total
from sessionmemd.formats.agent import (
    AgentFormat,
    Author,
    Converter,
    GitState,
    Identity,
    Keep,
    Kept,
    NoConversation,
    Output,
    StoredRecords,
    Title,
    Usage,
)
from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    as_list,
    join_lines,
    strings_in,
    text_field,
)
from sessionmemd.formats.message import Answer, Message
from sessionmemd.formats.model_apis import content_text, read_api_message
from sessionmemd.formats.stems import UUID_CHARS, Stems
from sessionmemd.formats.wrappers import (
    is_conductors,
    is_own_output,
    split_known_wrappers,
    split_wrappers,
)

_TITLES = {
    "custom-title": ("customTitle", Author.USER),
    "ai-title": ("aiTitle", Author.AGENT),
    "summary": ("summary", Author.AGENT),
}
_BOOKKEEPING = re.compile(
    r"progress|file-history-.*|queue-operation|api-request.*|last-prompt|(permission-)?mode|pr-link"
    r"|agent-(name|color|setting)|atis-latch|tools-used|call-started|attribution-snapshot"
)
_BOOKKEEPING_DETAILS = re.compile(
    # Subtypes of `system`, then types of `attachment`.
    r"turn_duration|stop_hook_summary|bridge_status|api_error|away_summary|informational"
    r"|.*_(delta|reminder|listing|snapshot|change|record)|hook_.*|diagnostics|directory|date|model"
    r"|command_permissions|edited_text_file|environment|session_context|compact_file_reference"
)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_COMMAND = re.compile(r"\s*<command-(?:name|message)>")
_COMMAND_PART = re.compile(r"<command-(name|args)>(.*?)(?:</command-\1>|\Z)", re.DOTALL)
_PLAN_PREFIX = "Implement the following plan:"
_HARNESS_TEXT = re.compile(
    rf"{_PLAN_PREFIX}|Caveat: The messages below were generated|Stop hook feedback:"
    r"|This session is being continued from a previous conversation|Unknown (skill|slash command): "
)
_REFUSAL = re.compile(
    r"(?:The user doesn't want to proceed|Permission for this tool use was denied)"
    r".{0,300}?the user said:\s*(?!The user wants to clarify)(\S.*?)(?:\n\nNote: The user's.*)?\Z",
    re.DOTALL,
)
_ANSWERED = re.compile(r"(?:User has answered your questions|Your questions have been answered):")
_QUOTED_ANSWER = re.compile(r'"([^"]{1,2000})"="([^"]{1,2000})"')
_SAVED = re.compile(
    r"(?:<persisted-output>\n|Error: result \()[^\n]{0,200}?saved to:? "
    r"([^\n]{1,4000}?[\\/]tool-results[\\/][\w.-]{0,200}\w)"
)
_APPROVED = "User has approved"
_SYNTHETIC_MODEL = "<synthetic>"
# A rewind to an older prompt is still found, when the transcript is scanned.
_REMEMBERED_STEMS = 256


class ClaudeConverter(Converter):
    stems: Stems = field(default_factory=Stems)
    # For each `uuid` in a stem, the latest prompt that hangs there.
    prompts: dict[str, str] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    terminals: Terminals = field(default_factory=Terminals)
    in_conductor: bool = False

    def convert(self, record: Fields) -> Kept | None:
        uuid, parent = (text_field(record, name)[:UUID_CHARS] for name in ("uuid", "parentUuid"))
        # A tool's result may come long after its turn was undone, so that alone proves nothing.
        goes_on = parent in self.terminals.left and (
            record.get("type") == "assistant" or _is_linked_prompt(record)
        )
        rejoins = self.terminals.take_back(parent) if goes_on else ""
        kept = self._decide(record)
        if uuid:
            self.terminals.note(uuid, parent, is_stored=kept is not None)
        if kept and self._is_from_an_sdk_script(record):
            kept = replace(kept, by_script=True)
        return replace(kept, rejoins=rejoins) if kept and rejoins else kept

    def _is_from_an_sdk_script(self, record: Fields) -> bool:
        """Editors and Conductor use an SDK too. Editors mark what a person has typed."""
        is_sdk = text_field(record, "entrypoint").startswith("sdk-")
        if not is_sdk or record.get("type") == "assistant":
            return False
        message = ClaudeCode().read("", record)
        if message is None or message.role not in ("user", "injected"):
            return False
        self.in_conductor |= is_conductors(text_field(record, "cwd"), message.full_text())
        return message.role == "user" and not (self.in_conductor or _is_marked_human(record))

    def _decide(self, record: Fields) -> Kept | None:
        kind, uuid = text_field(record, "type"), text_field(record, "uuid")
        if kind == "user" and record.get("isCompactSummary"):
            return Kept(Keep.COMPACTION, uuid)
        self.stems.note(record)
        if _is_linked_prompt(record):
            return self._keep_prompt(uuid, self.stems.of(record))
        if _is_message(record):
            return Kept(Keep.MESSAGE, uuid)
        if kind in _TITLES:
            return self._keep_title(kind, text_field(record, _TITLES[kind][0]))
        detail = text_field(record, "subtype") or text_field(_attachment(record), "type")
        if kind == "cost-state" or detail in ("compact_boundary", "local_command"):
            return Kept(Keep.ASIDE, uuid)
        if _BOOKKEEPING.fullmatch(kind) or _BOOKKEEPING_DETAILS.fullmatch(detail):
            return None
        return Kept(Keep.UNKNOWN, uuid)

    def _keep_prompt(self, uuid: str, stem: list[str]) -> Kept:
        displaced = next((self.prompts[key] for key in stem if key in self.prompts), None)
        if displaced:
            self.terminals.leave(stem)
        self.terminals.begin_turn()
        latest = (self.prompts | dict.fromkeys(stem, uuid[:UUID_CHARS])).items()
        self.prompts = dict(list(latest)[-_REMEMBERED_STEMS:])

        def count_displaced(branch: Iterator[Fields]) -> int:
            counted = enumerate((text_field(each, "uuid") for each in branch), start=1)
            return next((count for count, earlier in counted if earlier == displaced), 0)

        return Kept(Keep.MESSAGE, uuid, undoes=count_displaced if displaced else None)

    def _keep_title(self, kind: str, title: str) -> Kept | None:
        """Claude Code writes its titles again after most turns."""
        if self.titles.get(kind) == title:
            return None
        self.titles[kind] = title
        return Kept(Keep.ASIDE)


class ClaudeCode(AgentFormat):
    agent = "claude-code"
    dialect = "claude"
    converter = ClaudeConverter

    def recognizes(self, record: Fields) -> bool:
        kind = text_field(record, "type")
        message = record.get("message")
        # Other agents have copied its envelope, around `parts` or payloads of their own.
        if not kind or "role" in record or "parts" in as_fields(message):
            return False
        if kind in ("user", "assistant"):
            return isinstance(message, dict)
        if "parentUuid" in record or "sessionId" in record or "leafUuid" in record:
            return "systemPayload" not in record
        return kind in _TITLES or kind == "attachment" or bool(_BOOKKEEPING.fullmatch(kind))

    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        cwd = ""
        for record in records:
            cwd = cwd or text_field(record, "cwd")
            if record.get("type") in ("user", "assistant"):
                return _identify(record, cwd, file_name.partition(".")[0])
        raise NoConversation("it holds no message")

    def read(self, entry_id: str, record: Fields) -> Message | None:
        if record.get("type") == "assistant":
            return _read_assistant(entry_id, record)
        read = _read_user if record.get("type") == "user" else _read_attachment
        message = read(entry_id, record)
        # Of an SDK only the converter judges, as what `DaemonStore` appends is from an app's users.
        is_print_mode = record.get("entrypoint") == "sdk-cli" and not _is_marked_human(record)
        if message and message.role == "user" and is_print_mode:
            return replace(message, by_script=True)
        return message

    def is_message(self, record: Fields) -> bool:
        return _is_message(record)

    def outputs(self, record: Fields) -> list[Output]:
        content = as_fields(record.get("message")).get("content")
        return [
            Output(text_field(block, "tool_use_id"), saved[1])
            for block in map(as_fields, as_list(content))
            if block.get("type") == "tool_result"
            and (saved := _SAVED.match(content_text(block.get("content"))))
        ]

    def git_state(self, record: Fields) -> GitState | None:
        branch = text_field(record, "gitBranch")
        # It writes HEAD where there is no branch, or no repository.
        return GitState(branch=branch) if branch not in ("", "HEAD") else None

    def sent_part(self, record: Fields) -> Fields | None:
        is_sent_as_is = record.get("type") in ("user", "assistant")
        return as_fields(record.get("message")) if is_sent_as_is else None

    def can_rewind(self, record: Fields) -> bool:
        return _is_linked_prompt(record)

    def imported_name(self, name: str) -> str | None:
        """`DaemonStore` names it claude/PROJECT/SESSION, with any subagent's path after that."""
        parts = name.split("/")
        if parts[0] != self.dialect or len(parts) not in (3, 4):
            return None
        below = [posixpath.basename(unquote(part)).removeprefix("agent-") for part in parts[3:]]
        return "/".join([self.agent, parts[2], *below])

    def title(self, record: Fields) -> Title | None:
        if (known := _TITLES.get(text_field(record, "type"))) is None:
            return None
        return Title(text_field(record, known[0]), known[1])

    def usage(self, record: Fields) -> Usage | None:
        if record.get("type") == "cost-state":
            return read_running_total(record)
        is_real = as_fields(record.get("message")).get("model") != _SYNTHETIC_MODEL
        return read_response(record) if record.get("type") == "assistant" and is_real else None

    def restore(self, session_id: str, stored: StoredRecords) -> Iterator[Fields]:
        """Claude Code resumes along `parentUuid`, so close the gaps that bookkeeping has left."""
        written: set[str] = set()
        last = None
        for record in stored(session_id):
            if "compactMetadata" in record:
                kept = _preserve_only(as_fields(record["compactMetadata"]), written, last)
                record = {**record, "compactMetadata": kept}
            parent = text_field(record, "parentUuid")
            yield {**record, "parentUuid": last} if parent and parent not in written else record
            if uuid := text_field(record, "uuid"):
                written.add(uuid)
                last = uuid


def _preserve_only(compaction: Fields, written: Container[str], last: str | None) -> Fields:
    """A compaction names the records that stay in the context. If one is missing, none does."""
    mended = dict(compaction)
    segment = dict(as_fields(compaction.get("preservedSegment")))
    if listed := as_fields(compaction.get("preservedMessages")):
        uuids = [uuid for uuid in strings_in(listed.get("uuids")) if uuid in written]
        mended["preservedMessages"] = {**listed, "uuids": uuids, "allUuids": uuids}
        segment |= {"headUuid": uuids[0], "tailUuid": uuids[-1]} if uuids else {}
    elif text_field(segment, "tailUuid") not in written:
        segment["tailUuid"] = last
    return mended | ({"preservedSegment": segment} if "preservedSegment" in compaction else {})


def _is_marked_human(record: Fields) -> bool:
    facts = {**record, **_attachment(record)}
    return "human" in (as_fields(facts.get("origin")).get("kind"), facts.get("turnOrigin"))


def _is_linked_prompt(record: Fields) -> bool:
    if record.get("type") != "user" or "parentUuid" not in record or "toolUseResult" in record:
        return False
    message = _read_user("", record)
    return message.role == "user" and not message.results


def _is_message(record: Fields) -> bool:
    return record.get("type") in ("user", "assistant") or bool(_read_attachment("", record))


def _identify(first: Fields, cwd: str, file_stem: str) -> Identity:
    session_id, agent_id = text_field(first, "sessionId"), text_field(first, "agentId")
    if not (agent_id and session_id and first.get("isSidechain")):
        # A resumed session's file can start with records copied from another session.
        is_named = _UUID.fullmatch(file_stem) or not session_id
        return Identity(file_stem if is_named else session_id, cwd)
    brief = content_text(as_fields(first.get("message")).get("content"))
    # The earliest warm-ups recorded only their answer.
    is_unasked = first.get("type") == "assistant" and first.get("parentUuid") is None
    if is_unasked or brief == "Warmup":
        raise NoConversation("it is a warm-up subagent")
    return Identity(agent_id, cwd, (session_id,))


def _read_assistant(entry_id: str, record: Fields) -> Message:
    fields = as_fields(record.get("message"))
    message = read_api_message(entry_id, {**fields, "role": "assistant"})
    if record.get("isApiErrorMessage"):
        return replace(message, role="injected", error=message.text)
    return replace(message, role="injected") if fields.get("model") == _SYNTHETIC_MODEL else message


def _read_user(entry_id: str, record: Fields) -> Message:
    fields = as_fields(record.get("message"))
    if record.get("isCompactSummary"):
        return Message(entry_id, "summary", content_text(fields.get("content")))
    message = _read_prompt(entry_id, fields.get("content"), record)
    if message.role == "tool" and not record.get("isSidechain"):
        return _hear_person_in_result(message, as_fields(record.get("toolUseResult")))
    if message.role == "injected" and message.text.startswith(_PLAN_PREFIX):
        plan = text_field(record, "planContent") or message.text.removeprefix(_PLAN_PREFIX)
        return replace(message, approved_plan=plan.strip())
    return message


def _read_prompt(entry_id: str, content: object, facts: Fields) -> Message:
    """`facts` may say who sent the content: a person, the harness or another agent."""
    origin = text_field(as_fields(facts.get("origin")), "kind")
    split = split_known_wrappers if facts.get("promptSource") == "typed" else split_wrappers

    def split_block(text: str) -> tuple[str, list[str]]:
        if _COMMAND.match(text):
            return _split_command(text)
        return ("", [text]) if _HARNESS_TEXT.match(text) else split(text)

    message = read_api_message(entry_id, {"role": "user", "content": content}, split_block)
    by_harness = facts.get("isMeta") or facts.get("promptSource") == "system"
    if by_harness or facts.get("isSidechain") or origin not in ("", "human"):
        return message.as_injected()
    return find_command(message) if message.role == "injected" else message


def _split_command(text: str) -> tuple[str, list[str]]:
    """A slash command is a person's words only if they gave it arguments."""
    parts = dict(_COMMAND_PART.findall(text))
    if arguments := parts.get("args", "").strip():
        return f"{parts.get('name', '')} {arguments}".strip(), []
    return "", [text]


def _hear_person_in_result(message: Message, details: Fields) -> Message:
    """Find the answers to a question, the reason for a refusal, or the approval of a plan."""
    for result in message.results:
        if result.is_error and (refusal := _REFUSAL.match(result.text)):
            return replace(message, role="user", text=refusal[1].strip())
        if answers := _find_answers(result.text, details):
            text = join_lines(answer.answer for answer in answers)
            return replace(message, role="user", text=text, answers=answers)
        if result.text.startswith(_APPROVED) and (plan := text_field(details, "plan")):
            return replace(message, approved_plan=plan)
    return message


def _find_answers(text: str, details: Fields) -> tuple[Answer, ...]:
    if "questions" not in details:
        # Some writers leave the details out. Any other tool would have given its own.
        quoted = _QUOTED_ANSWER.findall(text) if not details and _ANSWERED.match(text) else []
        return tuple(Answer(*pair) for pair in quoted)
    annotations, answers = as_fields(details.get("annotations")), []
    for question, chosen in as_fields(details.get("answers")).items():
        remark = text_field(as_fields(annotations.get(question)), "notes")
        if answer := join_lines([", ".join(strings_in(chosen)), remark]):
            answers.append(Answer(question, answer))
    return tuple(answers)


def _attachment(record: Fields) -> Fields:
    return as_fields(record.get("attachment"))


def _read_attachment(entry_id: str, record: Fields) -> Message | None:
    """Read a prompt that was typed in mid-turn, or the context that a hook added."""
    attachment = _attachment(record)
    kind = attachment.get("type")
    if kind == "queued_command":
        message = _read_prompt(entry_id, attachment.get("prompt"), {**record, **attachment})
        is_prompt = attachment.get("commandMode") in ("prompt", None)
        return message if is_prompt else message.as_injected()
    is_context = kind in ("hook_additional_context", "hook_success")
    if is_context and (text := content_text(attachment.get("content"))):
        return Message(entry_id, "injected", text, is_own=is_own_output(text))
    return None
