clusterInfo:
  data:
    jws-kubeconfig-izl429: eyJhbGciOiJIUzI1NiIsImtpZCI6Iml6bDQyOSJ9..aYbp9tnhpBs4oEygVKMMofrNWa-dRtbkJeOlC_dWszg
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
      token: izl429.2aye5vsh3gsfsq6b
secrets:
- data:
    auth-extra-groups: c3lzdGVtOmJvb3RzdHJhcHBlcnM6a3ViZWFkbTpkZWZhdWx0LW5vZGUtdG9rZW4=
    expiration: MjAzMC0wMS0wMVQxMzowMDowMFo=
    token-id: aXpsNDI5
    token-secret: MmF5ZTV2c2gzZ3Nmc3E2Yg==
    usage-bootstrap-authentication: dHJ1ZQ==
    usage-bootstrap-signing: dHJ1ZQ==
  metadata:
    labels:
      kubejoin.github.io/owner: f7a7266df8b420793d51b92561955db28792ce00
    name: bootstrap-token-izl429
    namespace: kube-system
  type: bootstrap.kubernetes.io/token
- data:
    description: U2V0cyB0aGUgbGlmZXRpbWUgb2YgdGhlIFNlY3JldCBrdWJlYWRtLWNlcnRz
    expiration: MjIyNi0xMS0xM1QwOTo0NTo1Nlo=
    token-id: eGhqYTdt
    token-secret: em4zN2FwdHFrNGszZ2ZiZg==
  metadata:
    name: bootstrap-token-xhja7m
    namespace: kube-system
  type: bootstrap.kubernetes.io/token
- data:
    ca.crt: Tc8HhXVYE2YEvX0UaaYBSH/rcLPHIRntnCt1Al+vPoJh8nO8urH76dc/g1Ir
    ca.key: 6JwollaY0pskYlheQL2wp6ZyzWOEus63L6vZyiTB3b8ScDjRdsFUlTG/0nS6
    etcd-ca.crt: x+bJfcSmXoWkjziqWIJeCNWdF62vZdDvz/vMw54elbf+dDJc2XBYG1NYJbIxd2yZQsk=
    etcd-ca.key: Oeo5kqvGe2r6u2mnrIpi5BqNK4GZ3Mz9Wrq8NhYQGIo8zc6oygcAU14vZa5+O+aUYqk=
    front-proxy-ca.crt: bmXmhaaIIvFE9Kl9qPDqQVyRZXQC9iiMTxAWdLWeVDkFzfpc1LSr++dhT4gzNYMzJ2NjMLMh+IBk
    front-proxy-ca.key: IaVt9mrwiM0co+IbkIsX0fz+YocZEXYlGRXtHtojHrKo2+f3GxIsJOpgptRC3C953AZoXH/qnp66
    sa.key: BLtnuwN7pigcX5NaS967ZQtn59lc+lINO58tUV6L0tjv3y0SMhNEf+tg/6bd
    sa.pub: 9V8G9yMiSfYNq/ekFKNdGfr8BLiaOptjS/Mbw4QDh8do9uJiYLbENMundsIR
  metadata:
    name: kubeadm-certs
    namespace: kube-system
    ownerReferences:
    - apiVersion: v1
      blockOwnerDeletion: true
      controller: true
      kind: Secret
      name: bootstrap-token-xhja7m
      uid: ""
