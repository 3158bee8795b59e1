#!/bin/sh
# Runs a daemon, and starts it again after a crash. An end that someone asked for, kill -9 included, is no crash.

MAX_CRASHES_IN_A_ROW=20
STEADY_SECONDS=60
STAY_DOWN=78

# The daemon's errors go to its log. The shell's remarks on signals do not.
exec 3>&2 2>/dev/null
crashes=0
turn=first
while [ "$crashes" -lt "$MAX_CRASHES_IN_A_ROW" ]; do
  sleep "$crashes"
  since=$(date +%s)
  "$@" "$turn" 2>&3 3>&-
  code=$?
  case $code in 0 | "$STAY_DOWN" | 130 | 137 | 143) break ;; esac
  [ $(($(date +%s) - since)) -lt "$STEADY_SECONDS" ] || crashes=0
  crashes=$((crashes + 1))
  turn=again
done
exit "$code"
