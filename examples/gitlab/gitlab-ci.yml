# Add to .gitlab-ci.yml, and set PACELINE_TOKEN as a masked CI variable.
# Unless the service posts the comment itself, also set PACELINE_GITLAB_TOKEN to a project token with the scope `api`.
benchmarks:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    PACELINE_URL: https://paceline.example.org
    PACELINE_PROJECT: web
  script:
    - pip install . pytest pytest-benchmark git+https://github.com/your-org/paceline
    - pytest benchmarks --benchmark-json results.json
    - paceline upload results.json
    - paceline comment
