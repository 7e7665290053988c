#!/usr/bin/env bash
# The embedded model on a suite. Usage: run.sh tools|miniwob|tuning|HOTPOTQA.json FOLDER
set -euo pipefail
suite=$1
case "$1" in
  tools) more=() ;;
  # Fixed before any was run: types that take few steps, and no two alike.
  miniwob) more=(
    --task choose-list,click-button,click-button-sequence,click-checkboxes,click-collapsible
    --task click-dialog,click-dialog-2,click-link,click-option,click-tab,click-test-2,click-widget
    --task email-inbox-delete,enter-password,enter-text,enter-text-2,focus-text-2,form-sequence-2
    --task login-user,multi-orderings
  ) ;;
  # A program beside a constrained plan.
  tuning) suite=$(dirname "$0")/../tuning_tasks.py more=(--strategy plan-execute) ;;
  *) more=(--sample 20) ;;
esac
exec planloop bench "$suite" --strategy auto "${more[@]}" --model local --llm-calls 8 -o "$2"
