# A refund over the threshold waits for a person, for up to a day. Only a yes pays it.
#   surefoot run examples/refund.yaml --input '{"order": "A-17", "amount": 250}'
#   surefoot approvals                                   # in another terminal
#   surefoot approve ID                                  # or: surefoot reject ID --reason "Outside the policy"
name: refund
input:
  order: {type: string}
  amount: {type: number, exclusiveMinimum: 0}
  threshold: {type: number, default: 100}
steps:
  request:
    use: value
    with: {large: "{{ input.amount > input.threshold }}"}
  approval:
    use: approval
    after: [request]
    when: steps.request.large
    with:
      request: {order: "{{ input.order }}", refund: "{{ input.amount }}"}
      timeout: 86400
  decision:
    use: value
    after: [request, approval]
    with:
      order: "{{ input.order }}"
      refund: "{{ input.amount if steps.approval is none or steps.approval.approved is true else 0 }}"
