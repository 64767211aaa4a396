#!/bin/sh
stress-ng --quiet --verify --sem 1 --timeout 1
echo passed
