#!/bin/bash
# Takes a whole node, works until no job is left, and gives the node back. Submit it from cron or scrontab.
#SBATCH --job-name=paceline-worker
#SBATCH --dependency=singleton
#SBATCH --nodes=1
#SBATCH --exclusive
#SBATCH --gpus=1
#SBATCH --time=02:00:00
# A minute before the limit, the worker hands its job back.
#SBATCH --signal=B:TERM@60

set -eu
# Jobs run as the user who submits this and can read that user's files: use an account that holds nothing else.
PACELINE_TOKEN=$(cat "$HOME/.config/paceline/token")
export PACELINE_TOKEN PACELINE_URL=https://paceline.example.org PACELINE_PROJECT=myproject

exec "$HOME/venv/bin/paceline" worker benchmarks --testbed h100 --repo https://git.example.org/team/myproject.git --until-idle
