# Chart values that give the ClusterRole muster-viewer to a group. Pass them to Helm with --values.
viewerRole:
  create: true
  subjects:
  - kind: Group
    name: researchers
