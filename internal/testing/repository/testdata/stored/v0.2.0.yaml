clusterInfo:
  data:
    jws-kubeconfig-izl429: eyJhbGciOiJIUzI1NiIsImtpZCI6Iml6bDQyOSJ9..wf6B1eQOb7NkaxTh__IqhkQbNB9unU2YK1sbvBIeqNY
    kubeconfig: |
      apiVersion: v1
      clusters:
      - cluster:
          certificate-authority-data: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJnVENDQVNlZ0F3SUJBZ0lVTlQ4ZlF6ZDRsVktzeU9yN2Z2M1E5ejdCRXFJd0NnWUlLb1pJemowRUF3SXcKRlRFVE1CRUdBMVVFQXd3S2EzVmlaWEp1WlhSbGN6QWdGdzB5TmpFeU16RXdPVFExTkRCYUdBOHlNVEkyTVRJdwpOekE1TkRVME1Gb3dGVEVUTUJFR0ExVUVBd3dLYTNWaVpYSnVaWFJsY3pCWk1CTUdCeXFHU000OUFnRUdDQ3FHClNNNDlBd0VIQTBJQUJBc1NJOFFZSm9vcnp5bjgxZ3pyUjVmeVo0ajMwL28wdlF4Um4ycVVzbldNbk9wRXlnU2QKWHdwY29lQjVFZ3FTdWx2WkF3c3ZtLzM4SEJKbjcwNE1DditqVXpCUk1CMEdBMVVkRGdRV0JCU0NFV2N1ODZUMgorNUM4UUtjNUtselJIbWpxUHpBZkJnTlZIU01FR0RBV2dCU0NFV2N1ODZUMis1QzhRS2M1S2x6UkhtanFQekFQCkJnTlZIUk1CQWY4RUJUQURBUUgvTUFvR0NDcUdTTTQ5QkFNQ0EwZ0FNRVVDSVFEVytwa2JLRnB3VnhOTklKdzQKcy9tdGZBRHdLbmlDNnNlNlRiamppcDZUWHdJZ2Z5dTBTMVVFZlNzT0c0YTY0NzlGRm9zM2RUU0FSOHA4YktwUApIbjJwZUxNPQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
          server: https://192.0.2.10:6443
        name: ""
      contexts: null
      current-context: ""
      kind: Config
      users: null
  metadata:
    name: cluster-info
    namespace: kube-public
kubeconfig: |
  apiVersion: v1
  clusters:
  - cluster:
      certificate-authority-data: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJnVENDQVNlZ0F3SUJBZ0lVTlQ4ZlF6ZDRsVktzeU9yN2Z2M1E5ejdCRXFJd0NnWUlLb1pJemowRUF3SXcKRlRFVE1CRUdBMVVFQXd3S2EzVmlaWEp1WlhSbGN6QWdGdzB5TmpFeU16RXdPVFExTkRCYUdBOHlNVEkyTVRJdwpOekE1TkRVME1Gb3dGVEVUTUJFR0ExVUVBd3dLYTNWaVpYSnVaWFJsY3pCWk1CTUdCeXFHU000OUFnRUdDQ3FHClNNNDlBd0VIQTBJQUJBc1NJOFFZSm9vcnp5bjgxZ3pyUjVmeVo0ajMwL28wdlF4Um4ycVVzbldNbk9wRXlnU2QKWHdwY29lQjVFZ3FTdWx2WkF3c3ZtLzM4SEJKbjcwNE1DditqVXpCUk1CMEdBMVVkRGdRV0JCU0NFV2N1ODZUMgorNUM4UUtjNUtselJIbWpxUHpBZkJnTlZIU01FR0RBV2dCU0NFV2N1ODZUMis1QzhRS2M1S2x6UkhtanFQekFQCkJnTlZIUk1CQWY4RUJUQURBUUgvTUFvR0NDcUdTTTQ5QkFNQ0EwZ0FNRVVDSVFEVytwa2JLRnB3VnhOTklKdzQKcy9tdGZBRHdLbmlDNnNlNlRiamppcDZUWHdJZ2Z5dTBTMVVFZlNzT0c0YTY0NzlGRm9zM2RUU0FSOHA4YktwUApIbjJwZUxNPQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
      server: https://192.0.2.10:6443
    name: kubernetes
  contexts:
  - context:
      cluster: kubernetes
      user: tls-bootstrap-token-user
    name: tls-bootstrap-token-user@kubernetes
  current-context: tls-bootstrap-token-user@kubernetes
  kind: Config
  users:
  - name: tls-bootstrap-token-user
    user:
      token: izl429.aizv2ghadtyjchpv
secrets:
- data:
    auth-extra-groups: c3lzdGVtOmJvb3RzdHJhcHBlcnM6a3ViZWFkbTpkZWZhdWx0LW5vZGUtdG9rZW4=
    expiration: MjAzMC0wMS0wMVQxMzowMDowMFo=
    token-id: aXpsNDI5
    token-secret: YWl6djJnaGFkdHlqY2hwdg==
    usage-bootstrap-authentication: dHJ1ZQ==
    usage-bootstrap-signing: dHJ1ZQ==
  metadata:
    labels:
      kubejoin.github.io/owner: f7a7266df8b420793d51b92561955db28792ce00
    name: bootstrap-token-izl429
    namespace: kube-system
  type: bootstrap.kubernetes.io/token
