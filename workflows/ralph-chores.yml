---
# yamllint disable rule:comments rule:line-length rule:truthy
# Written by `ralph init`. Starts the sweep, which opens the issues of the chores that are due. It holds no secret.
name: Ralph chores

on:
  # GitHub drops some scheduled runs, so each chore's time is listed for every day. A chore is still done only when due.
  schedule:
#% for time in chore_times %#
    - cron: "<< time >>"
#% endfor %#
  workflow_dispatch:

permissions: {}

#% include "start-sweep.j2" %#
