version: "2"
run:
  build-tags: [conformance, machine]
  timeout: 15m
linters:
  default: standard
  disable: [govet] # make lint runs go vet itself
  enable: [errorlint, lll, misspell, nolintlint, revive, unconvert, usetesting]
  settings:
    lll:
      line-length: 120
      tab-width: 1
    errcheck:
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - (net.Listener).Close
        - (net.Conn).Close
        - (*crypto/tls.Conn).Close
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-strings
        - name: unreachable-code
formatters:
  settings:
    golines:
      max-len: 120
      tab-len: 1
      shorten-comments: true
      reformat-tags: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
