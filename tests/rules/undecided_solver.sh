#!/bin/sh
# A solver that answers every question with `unknown`.
while read -r line; do
    case $line in "(check-sat"*) echo unknown ;; esac
done
