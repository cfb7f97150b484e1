#!/bin/bash
echo $(($(paste -sd+ numbers.txt))) >"$ANSWER"
