- id: my-agent-verify
  name: my-agent verify
  description: Run the tests with and without what is committed or pushed.
  language: python
  # pre-commit puts the hook's own environment first on PATH, where the tests would take it for the project's.
  entry: >-
    sh -c 'own=$VIRTUAL_ENV; unset VIRTUAL_ENV; PATH=${PATH#*:};
    exec "$own/bin/my-agent" verify ${PRE_COMMIT_TO_REF:+--base "$PRE_COMMIT_FROM_REF" --head "$PRE_COMMIT_TO_REF"} "$@"' --
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
