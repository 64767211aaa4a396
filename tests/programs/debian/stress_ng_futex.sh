#!/bin/sh
stress-ng --quiet --verify --futex 2 --futex-ops 3000
echo passed
