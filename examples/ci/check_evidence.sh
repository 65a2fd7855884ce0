#!/bin/sh
# For a CI job on a fresh clone: prints a Markdown summary, and fails unless a pass is attested for HEAD's files.
note=refs/notes/trajstore/$(git rev-parse 'HEAD^{tree}')
git fetch --quiet origin "+$note:$note" 2>/dev/null
exec trajstore attested "$@"
