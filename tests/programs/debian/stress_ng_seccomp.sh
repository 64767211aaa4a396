#!/bin/sh
stress-ng --quiet --verify --seccomp 1 --seccomp-ops 100
echo passed
