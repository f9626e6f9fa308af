# Pushing a tag such as v0.2.0 publishes that version. It needs no token: on PyPI, add this repository as a
# trusted publisher of curriculum-fa, with the workflow publish.yml and the environment pypi.
name: Publish
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: make dist
      - name: The tag must be the version
        run: |
          test -f "dist/curriculum_fa-${GITHUB_REF_NAME#v}.tar.gz" ||
            { echo "::error::$GITHUB_REF_NAME is not the version in settings.ini"; exit 1; }
      - run: make test
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist/
  publish:
    needs: build
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
