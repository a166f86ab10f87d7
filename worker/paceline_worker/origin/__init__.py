"""Where a run belongs: its commit, branch and pull request, as git, the CI system and the forge tell them."""
