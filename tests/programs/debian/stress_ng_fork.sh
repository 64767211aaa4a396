#!/bin/sh
stress-ng --quiet --verify --fork 2 --fork-ops 500 --vfork 1 --vfork-ops 300
echo passed
