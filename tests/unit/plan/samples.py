"""One plan in each shape that people write."""

import json
from pathlib import Path


def case(name):
    """Return the text of the file in cases/ whose name starts with `name`."""
    (path,) = Path(__file__).with_name("cases").glob(f"{name}*")
    return path.read_text(encoding="utf-8")


PRD = """\
# PRD: Lending library

## Goals

- Members borrow tools

## User Stories

### US-001: Record a tool
**Description:** As a keeper, I want a café's worth of tools listed.

**Acceptance Criteria:**
- [x] A tool has a name
- [x] Names are unique

### US-002: Lend a tool

As a member, I want to borrow one.

**Acceptance Criteria:**

- [x] A loan has a due date
- [ ] A lent tool cannot be lent again

## Functional Requirements

- FR-1: Loans last a week

## Non-Goals

- No fines
"""

FIX_PLAN = """\
# Fix Plan

## Low Priority
- [ ] Réparer l'export

## High Priority
(the urgent ones)
- [ ] Stop the crash
  when saving
  - [ ] Add a test
  - it began in March
- [ ] Restore `--quiet`

## Completed
- [x] Set up the project

## Notes
- [2026-01-29] Released
> - [ ] Quoted

<!--
- [ ] Commented
-->
```
- [ ] In code
```
"""

NUMBERED = """\
# Retry plan

## Overview

Calls are retried.

## Tasks

### 1. Add the setting

**Files:**
- Modify: `settings.go`

- [x] Parse it
- [x] Test it

### 2. Use the setting

- [ ] Retry

### 3. Final validation

Run everything.
"""

FEATURES = """\
# Shop

## Feature: Basket
- [x] Add an item
- [x] Remove an item

## Feature: Checkout
- [x] Pay
- [ ] Send a receipt

## Success Criteria
- [ ] An order takes under a minute
"""

PLAIN_LABELS = """\
## 1. Introduction

Trains.

## 7. Stories

### 7.1 Filter by priority
Description
Riders pick a line.
Acceptance criteria
• Only that line shows
• The choice is kept

### 7.2 Show delays
#### Description
Riders see delays.
#### Acceptance criteria
• Delays are in minutes
"""

FRENCH = """\
## Tâche 1 : Créer le menu
**Critères d'acceptation :**
- Il liste les crêpes

## Tâche 2 : Afficher les prix
**Critères d'acceptation :**
- Les prix sont en €
"""

PRD_JSON = json.dumps(
    {
        "project": "Library",
        "branchName": "ralph/library",
        "userStories": [
            {"id": "US-001", "title": "Café", "acceptanceCriteria": ["a"], "priority": 1, "passes": True, "notes": ""},
            {"id": "US-002", "title": "Lend", "acceptanceCriteria": ["b"], "priority": 1, "passes": False, "notes": ""},
        ],
    },
    indent=2,
    ensure_ascii=False,
)

TESTED = json.dumps(
    [{"command": "lend", "description": f"Flow {n}", "tested": n == 1, "steps": ["Run", "Look"]} for n in (1, 2)],
    indent=4,
)

TASKS = json.dumps(
    {
        "name": "Notes API",
        "validate": ["make test", "make types"],
        "tasks": [
            {"id": "init", "name": "Start", "acceptanceCriteria": ["It builds"], "validate": ["make"]},
            {"id": "store", "name": "Store", "dependsOn": ["init"], "acceptanceCriteria": ["It saves"]},
        ],
    },
    indent=2,
)

YAML = """\
# The menu
features:
  - id: 2.1
    story: No
    status: completed  # at last
    priority: low
    acceptance: It lists crêpes
  - id: 2.10
    story: Prices
    status: doing
    priority: High
    backpressure: make prices
    description: |
      Two
      lines

  - id: 3
    story: Tips
    dependencies: [2.10]
    acceptance_criteria:
      - description: A tip is optional
      - Status: 200
"""

# By file name: the text, and whether each story is done.
SHAPES = {
    "prd.md": (PRD, [True, False]),
    "fix_plan.md": (FIX_PLAN, [False, False, False, True]),
    "numbered.md": (NUMBERED, [True, False, False]),
    "features.md": (FEATURES, [True, False]),
    "labels.md": (PLAIN_LABELS, [False, False]),
    "french.md": (FRENCH, [False, False]),
    "checklist.md": ("- [ ] One\n- [x] Two\n", [False, True]),
    "prd.json": (PRD_JSON, [True, False]),
    "tested.json": (TESTED, [True, False]),
    "tasks.json": (TASKS, [False, False]),
    "strings.json": ('{"tasks": ["One", "Two"]}', [False, False]),
    "menu.yaml": (YAML, [True, False, False]),
    "strings.yml": ("tasks:\n- One\n- {title: Two}\n", [False, False]),
    "fenced.md": (f"# Library\n\nBuild this.\n\n```json\n{PRD_JSON}\n```\n\nNo fines.\n", [True, False]),
    "fenced-yaml.md": (f"The plan:\n```yaml\n{YAML}```\n", [True, False, False]),
    "fenced-markdown.md": (f"The plan:\n\n```markdown\n{PRD}```\n", [True, False]),
    "titled.md": (f"# Library\n\n{PRD_JSON}\n\nThanks!\n", [True, False]),
    "pasted-yaml.md": (YAML, [True, False, False]),
    "kiro.md": (case("07"), [False, True, False]),
    "spec-kit.md": (case("17"), [False, False, False]),
    "sections.md": (case("08a"), [False, False]),
    "dropped.json": (case("02"), [True, False]),
    "issues.jsonl": (case("09b"), [True, False, False]),
    "fenced-jsonl.md": (f"The plan:\n```jsonl\n{case('09b')}```\n", [True, False, False]),
    "chat.json": (f"```json\n{PRD_JSON}\n```\n", [True, False]),
}
