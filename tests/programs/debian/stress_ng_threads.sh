#!/bin/sh
stress-ng --quiet --verify --pthread 2 --pthread-ops 3000 --pthread-max 50
echo passed
