#!/bin/bash
# Takes a whole node, works until no job is left, and gives the node back. Submit it from cron or scrontab.
#SBATCH --job-name=paceline-worker
#SBATCH --dependency=singleton
#SBATCH --nodes=1
# This takes all of the node's GPUs too, and of its memory only what --mem says: 0 is all.
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --gpus=1
#SBATCH --time=02:00:00
# A minute before the limit, the worker hands its job back.
#SBATCH --signal=B:TERM@60

set -eu
# Jobs run as the user who submits this and can read that user's files: use an account that holds nothing else.
PACELINE_TOKEN=$(cat "$HOME/.config/paceline/token")
export PACELINE_TOKEN PACELINE_URL=https://paceline.example.org PACELINE_PROJECT=myproject

# It gets the jobs of what CI measures with `testbed: gpu`.
exec "$HOME/venv/bin/paceline" worker benchmarks --testbed gpu --repo https://git.example.org/team/myproject.git --until-idle
