#!/bin/bash
reward=0
[ "$(cat /app/sum.txt)" != 42 ] || reward=1
echo $reward >/logs/verifier/reward.txt
