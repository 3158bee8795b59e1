#!/bin/sh
# Runs a daemon, and restarts it after a crash. An exit that someone asked for, even with kill -9, is not a crash.

MAX_CONSECUTIVE_CRASHES=20
# A daemon that has run for this long resets the count of crashes.
STABLE_SECONDS=60
# The same number as in daemons/daemon-process.ts.
EXIT_NO_RESTART=78

# The daemon's standard error goes to its log. The shell's own messages about signals are discarded.
exec 3>&2 2>/dev/null
crashes=0
start_kind=first
while [ "$crashes" -lt "$MAX_CONSECUTIVE_CRASHES" ]; do
  sleep "$crashes"
  started=$(date +%s)
  "$@" "$start_kind" 2>&3 3>&-
  code=$?
  # 130, 137 and 143 stand for SIGINT, SIGKILL and SIGTERM.
  case $code in 0 | "$EXIT_NO_RESTART" | 130 | 137 | 143) break ;; esac
  if [ $(($(date +%s) - started)) -ge "$STABLE_SECONDS" ]; then crashes=0; fi
  crashes=$((crashes + 1))
  start_kind=again
done
exit "$code"
