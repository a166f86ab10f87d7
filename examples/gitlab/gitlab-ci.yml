# Set these CI variables as masked and not protected, or merge requests will not get them:
#   PACELINE_GITLAB_TOKEN  Posts the comment: a project, service-account or personal token with the scope `api`.
#   PACELINE_TOKEN         The project's token on the service.
# A fork's pipeline gets no variables. It still measures and gates, and its log has the verdict.

# Without these rules a push would get two pipelines, and the one that decides the merge would hold only the job below:
# jobs that have no rules stay out of it, and your tests would stop gating. If you have `workflow` rules, keep yours.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always

paceline:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    PACELINE_TESTBED: cpu
    PACELINE_URL: https://paceline.example.org
    PACELINE_PROJECT: web
  script:
    - pip install . pytest pytest-benchmark
    - tools=$(mktemp -d) && python -m venv "$tools"
    - $tools/bin/pip install git+https://github.com/your-org/paceline@v0.2
    - $tools/bin/paceline ci --python python
