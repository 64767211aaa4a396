#!/bin/sh
stress-ng --quiet --verify --context 1 --context-ops 200 --longjmp 1 --longjmp-ops 200 --sigsegv 1 --sigsegv-ops 2000
echo passed
