#!/usr/bin/env bash
# Tunes SmolLM2-360M on a scripted teacher's runs, and compares it on other tools and wordings.
# Usage: run.sh FOLDER
set -euo pipefail
tasks=$(dirname "$0")/tasks.py
planloop bench "$tasks" --task training --strategy auto --model "$tasks:teacher" --llm-calls 3 -o "$1/teacher"
planloop tune "$1/teacher" --suite "$tasks" --hold-out held-out -o "$1/tuned.gguf"
