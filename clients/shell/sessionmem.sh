# shellcheck shell=sh
# sessionmemd from any POSIX shell, with socat and jq. Load it with: . ./sessionmem.sh
#
# Each operation prints the daemon's reply, one line of JSON. Otherwise it prints the cause on
# standard error and returns 1 for a refusal, 2 for wrong arguments, or 3 if no daemon answered.
# Nothing is retried.
#
# Every function runs in a subshell, so it sets no variable of yours. Entries and replies never
# pass through jq, which rounds big integers and rejects lone surrogates.

# sessionmem_append_message SESSION ROLE [TEXT]: store a message. With no TEXT, read standard input.
sessionmem_append_message() (
  case $# in
    2) cat | _sessionmem_message "$1" "$2" ;;
    3) printf %s "$3" | _sessionmem_message "$1" "$2" ;;
    *) _sessionmem_usage 'sessionmem_append_message SESSION ROLE [TEXT]' ;;
  esac
)

# sessionmem_append SESSION [ENTRY]: store a JSON object. With no ENTRY, read standard input.
sessionmem_append() (
  case $# in
    1) entry=$(cat) ;;
    2) entry=$2 ;;
    *) entry= ;;
  esac
  case $entry in
    *'{'*) ;;
    *) _sessionmem_usage 'sessionmem_append SESSION [ENTRY], where ENTRY is a JSON object' ;;
  esac
  byte_order_mark=$(printf '\357\273\277')
  session=$(jq -n --arg name "$1" '$name') || exit 2
  # Of two equal keys the last counts, so no malformed entry can name another session.
  printf '{"op":"append","entries":[%s],"session":%s}' "${entry#"$byte_order_mark"}" "$session" |
    sessionmem_call
)

# sessionmem_read_path SESSION [CURSOR]: the entries up to the leaf, or those since the cursor.
sessionmem_read_path() (
  case $# in 1 | 2) ;; *) _sessionmem_usage 'sessionmem_read_path SESSION [CURSOR]' ;; esac
  jq -nc --arg session "$1" --arg since "${2-}" \
    '{op: "read-path", $session} + if $since == "" then {} else {$since} end' | sessionmem_call
)

# sessionmem_notify_sample SESSION [CONTEXT_TOKENS]: say that the model has answered.
sessionmem_notify_sample() (
  case $#:${2-0} in
    [12]: | [12]:*[!0-9]* | [!12]*) _sessionmem_usage 'sessionmem_notify_sample SESSION [TOKENS]' ;;
  esac
  jq -nc --arg session "$1" --arg tokens "${2-null}" \
    '{op: "notify-sample", $session, context_tokens: ($tokens | fromjson)}' | sessionmem_call
)

# sessionmem_wait_for_extraction SESSION [SECONDS]: wait for the notes, by default up to 15 seconds.
sessionmem_wait_for_extraction() (
  case $# in
    1 | 2) ;;
    *) _sessionmem_usage 'sessionmem_wait_for_extraction SESSION [SECONDS]' ;;
  esac
  _sessionmem_require_seconds "${2-15}"
  jq -nc --arg session "$1" --arg timeout "${2-15}" \
    '{op: "wait-for-extraction", $session, timeout: ($timeout | tonumber)}' |
    sessionmem_call "${2-15}"
)

# In the next eight, each FIELD=VALUE is a field of that operation, such as limit=20.

# sessionmem_create SESSION [FIELD=VALUE...]: make a session, say with project=NAME or cwd="$PWD".
sessionmem_create() (
  [ $# -ge 1 ] || _sessionmem_usage 'sessionmem_create SESSION [FIELD=VALUE...]'
  _sessionmem_request create session "$@"
)

# sessionmem_read_messages SESSION [FIELD=VALUE...]: a page of what was said, oldest first.
sessionmem_read_messages() (
  [ $# -ge 1 ] || _sessionmem_usage 'sessionmem_read_messages SESSION [FIELD=VALUE...]'
  _sessionmem_request read-messages session "$@"
)

# sessionmem_search QUERY [FIELD=VALUE...]: the best hits, in all sessions or in session=NAME.
sessionmem_search() (
  [ $# -ge 1 ] || _sessionmem_usage 'sessionmem_search QUERY [FIELD=VALUE...]'
  _sessionmem_request search query "$@"
)

# sessionmem_list [FIELD=VALUE...]: a page of sessions, newest first.
sessionmem_list() (
  _sessionmem_request list prefix '' "$@"
)

# sessionmem_brief PROJECT [FIELD=VALUE...]: what a new conversation should know. Try "$PWD".
sessionmem_brief() (
  [ $# -ge 1 ] || _sessionmem_usage 'sessionmem_brief PROJECT [FIELD=VALUE...]'
  _sessionmem_request brief project "$@"
)

# sessionmem_memories PROJECT [FIELD=VALUE...]: the project's list of memories.
sessionmem_memories() (
  [ $# -ge 1 ] || _sessionmem_usage 'sessionmem_memories PROJECT [FIELD=VALUE...]'
  _sessionmem_request memories project "$@"
)

# sessionmem_remember PROJECT TEXT [FIELD=VALUE...]: pin a text to the project's brief.
sessionmem_remember() (
  [ $# -ge 2 ] || _sessionmem_usage 'sessionmem_remember PROJECT TEXT [FIELD=VALUE...]'
  project=$1 text=$2
  shift 2
  _sessionmem_request remember project "$project" "text=$text" "$@"
)

# sessionmem_forget ID project=NAME, or ID session=NAME: forget a memory, or an entry.
sessionmem_forget() (
  [ $# -ge 2 ] || _sessionmem_usage 'sessionmem_forget ID project=NAME|session=NAME [FIELD=VALUE...]'
  _sessionmem_request forget id "$@"
)

# sessionmem_import FILE [SESSION]: import an agent's session file, or what it has gained.
sessionmem_import() (
  case $# in 1 | 2) ;; *) _sessionmem_usage 'sessionmem_import FILE [SESSION]' ;; esac
  case $1 in /*) file=$1 ;; *) file=$PWD/$1 ;; esac
  _sessionmem_request import file "$file" ${2+"session=$2"}
)

# sessionmem_call [SECONDS]: send any request from standard input. SECONDS is how long it asks the
# daemon to wait. On top of that, the daemon may stay silent for $SESSIONMEM_TIMEOUT seconds (120).
sessionmem_call() (
  for tool in socat jq; do
    command -v "$tool" >/dev/null || _sessionmem_fail 2 "$tool is not installed"
  done
  _sessionmem_require_seconds "${1-0}"
  _sessionmem_require_seconds "${SESSIONMEM_TIMEOUT:-120}"
  patience=$(jq -n "${1-0} + ${SESSIONMEM_TIMEOUT:-120}")
  socket=$(sessionmem_socket)
  remedy='start one with "sessionmemd serve", or set SESSIONMEMD_SOCKET'
  [ -S "$socket" ] || _sessionmem_fail 3 "no daemon answers at $socket; $remedy"
  [ -n "$(find -H "$socket" -prune \( -user "$(id -u)" -o -user 0 \))" ] ||
    _sessionmem_fail 3 "another user owns $socket; choose your own socket"
  # Like a newline, a tab means nothing between JSON's tokens and is an error inside a string.
  # It is all read first, so that slow input does not count as the daemon's silence.
  request=$(tr '\n' '\t')
  case $request in *'{'*) ;; *) _sessionmem_usage 'sessionmem_call [SECONDS] <REQUEST' ;; esac
  # socat has a syntax of its own for addresses, and by default waits half a second for a reply.
  address=UNIX-CONNECT:$(printf '%s\n' "$socket" | LC_ALL=C sed 's/[][(){}:,!"'\''\\ ]/\\&/g')
  # The dot shows whether the reply's newline came, and so all of the reply.
  reply=$(printf '%s\n' "$request" | socat -t "$patience" -T "$patience" - "$address" 2>/dev/null &&
    echo .) || _sessionmem_fail 3 "no daemon answers at $socket; $remedy"
  case $reply in
    '{"ok":true'*'
.') printf %s "${reply%.}" ;;
    '{"ok":false'*'
.') _sessionmem_fail 1 "$(printf %s "${reply%.}" | jq -r '.error | "\(.code): \(.message)"')" ;;
    *) _sessionmem_fail 3 "the daemon at $socket went away, or did not answer in time" ;;
  esac
)

# sessionmem_socket: print the socket's path. The daemon looks in the same order.
sessionmem_socket() (
  case ${SESSIONMEMD_SOCKET-} in
    '') socket=$(_sessionmem_socket_folder)/sessionmemd.sock ;;
    /*) socket=$SESSIONMEMD_SOCKET ;;
    \~/*) socket=$HOME/${SESSIONMEMD_SOCKET#??} ;;
    *) socket=$PWD/$SESSIONMEMD_SOCKET ;;
  esac
  printf '%s\n' "$socket"
)

# The XDG specification has an empty or relative value ignored.
_sessionmem_socket_folder() (
  folder=$HOME/.local/share/sessionmemd
  case ${XDG_DATA_HOME-} in /*) folder=$XDG_DATA_HOME/sessionmemd ;; esac
  if [ -d "/run/user/$(id -u)" ]; then folder=/run/user/$(id -u); fi
  case ${XDG_RUNTIME_DIR-} in /*) folder=$XDG_RUNTIME_DIR ;; esac
  printf '%s\n' "$folder"
)

# _sessionmem_request OP FIELD VALUE [FIELD=VALUE...]. A value is text, unless its field takes none.
_sessionmem_request() (
  op=$1 first=$2=$3
  shift 3
  for field; do
    case $field in
      [a-z]*=*) ;;
      *) _sessionmem_fail 2 "\"$field\" is not FIELD=VALUE; quote a value that has spaces" ;;
    esac
  done
  # What does not parse is sent as text, for the daemon to say what the field takes.
  jq -nc --arg op "$op" '
    ["all_branches", "from_time", "limit", "mask", "max_bytes", "max_tokens", "timeout", "to_time"]
      as $json
    | reduce ($ARGS.positional[] | split("=")) as $parts ({};
        $parts[0] as $name | ($parts[1:] | join("=")) as $text
        | .[$name] = if $json | index($name) then [($text | fromjson?), $text][0] else $text end)
    | . + {$op}' --args "$first" "$@" | sessionmem_call
)

# Appends standard input as a message, with all that pi needs in order to resume from it.
# --rawfile, because --raw-input spoils a character that straddles jq's buffer.
_sessionmem_message() (
  jq -nc --arg session "$1" --arg role "$2" --rawfile text /dev/stdin '
    {input: 0, output: 0, cacheRead: 0, cacheWrite: 0} as $amounts
    | [{type: "text", $text}] as $blocks
    | if $role == "assistant" then {
        content: $blocks, api: "unknown", provider: "unknown", model: "unknown", stopReason: "stop",
        usage: ($amounts + {totalTokens: 0, cost: ($amounts + {total: 0})})
      }
      elif $role == "toolResult" then {content: $blocks, isError: false}
      else {content: $text} end
    | ({$role} + . + {timestamp: (now * 1000 | floor)}) as $message
    | {op: "append", $session, entries: [{type: "message", $message}]}' | sessionmem_call
)

# These three end the subshell of the function that calls them.
_sessionmem_require_seconds() {
  case $1 in
    '' | . | *[!0-9.]* | *.*.*) _sessionmem_fail 2 "\"$1\" is not a number of seconds" ;;
  esac
}

_sessionmem_usage() {
  _sessionmem_fail 2 "usage: $1"
}

_sessionmem_fail() {
  printf 'sessionmem: %s\n' "$2" >&2
  exit "$1"
}
