# shellcheck shell=bash
# What the check scripts share. Sourcing it gives $root and $work, a folder that is removed on exit.
set -euo pipefail
shopt -s inherit_errexit

# shellcheck disable=SC2034
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
work=$(mktemp -d)
server=

# A script that leaves more than files and a server behind defines its own.
clean_up() { :; }
trap 'stop_server || true; clean_up; rm -rf --one-file-system "$work"' EXIT
trap 'exit 130' INT TERM

fail() {
  printf '\nFAILED: %s\n' "$*" >&2
  exit 1
}

usage() {
  echo "usage: $0 $*" >&2
  exit 2
}

# holds CLAIM COMMAND...: the command succeeds. Its output is shown only if it does not.
holds() {
  "${@:2}" >"$work/output" 2>&1 || { tail -n 40 "$work/output" >&2 && fail "$1"; }
  echo "ok: $1"
}

# refused CLAIM PATTERN COMMAND...: the command fails, and its output gives that reason.
refused() {
  if "${@:3}" >"$work/output" 2>&1 || ! grep -Eq -- "$2" "$work/output"; then
    tail -n 40 "$work/output" >&2
    fail "$1"
  fi
  echo "ok: $1"
}

# same CLAIM EXPECTED ACTUAL. Nothing is never the same as nothing, which is what two failed commands print.
same() {
  [ -n "$2" ] || fail "$1: nothing is expected"
  holds "$1" diff -u --label expected --label actual <(echo "$2") <(echo "$3")
}

# json CLAIM FILE FILTER: jq's filter is true of the file.
json() {
  holds "$1" test "$(jq "$3" "$2")" = true
}

free_address() {
  python3 -c 'import socket; print("%s:%d" % socket.create_server(("127.0.0.1", 0)).getsockname())'
}

# start_server ADDRESS COMMAND...: returns once /health answers there.
start_server() {
  local deadline=$((SECONDS + 30))
  "${@:2}" >"$work/server.log" 2>&1 </dev/null &
  server=$!
  until curl --silent --fail --noproxy '*' --max-time 2 --output /dev/null "http://$1/health"; do
    if ! kill -0 "$server" 2>/dev/null || ((SECONDS > deadline)); then
      tail -n 40 "$work/server.log" >&2
      fail "the server did not start"
    fi
    sleep 0.1
  done
}

# Sends SIGTERM, and gives the server's exit status.
stop_server() {
  local pid=$server
  server=
  [ -n "$pid" ] || return 0
  kill "$pid" 2>/dev/null && wait "$pid"
}
