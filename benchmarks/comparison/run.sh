#!/usr/bin/env bash
# The embedded model under three strategies. Usage: run.sh tools|miniwob|HOTPOTQA.json FOLDER
set -euo pipefail
case "$1" in
  tools) tasks=() ;;
  # Fixed before any was run: types that take few steps, and no two alike.
  miniwob) tasks=(
    --task choose-list,click-button,click-button-sequence,click-checkboxes,click-collapsible
    --task click-dialog,click-dialog-2,click-link,click-option,click-tab,click-test-2,click-widget
    --task email-inbox-delete,enter-password,enter-text,enter-text-2,focus-text-2,form-sequence-2
    --task login-user,multi-orderings
  ) ;;
  *) tasks=(--sample 20) ;;
esac
exec planloop bench "$1" "${tasks[@]}" --model local --llm-calls 8 -o "$2" \
  --strategy auto --strategy rewoo --strategy react
