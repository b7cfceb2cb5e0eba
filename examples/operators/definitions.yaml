apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: banners.podvisor.example
spec:
  group: podvisor.example
  scope: Namespaced
  names: {kind: Banner, plural: banners, singular: banner}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Text, type: string, jsonPath: .spec.text}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [text]
              properties:
                text: {type: string, maxLength: 4096}
                until: {type: string, description: "When it expires, such as 2030-01-31T18:00:00Z."}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rotas.podvisor.example
spec:
  group: podvisor.example
  scope: Namespaced
  names: {kind: Rota, plural: rotas, singular: rota}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: On duty, type: string, jsonPath: .status.onDuty}
        - {name: Until, type: string, jsonPath: .status.until}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                members: {type: array, items: {type: string, maxLength: 100}}
                shiftSeconds: {type: integer, description: A week unless given.}
                start: {type: string, description: When the first shift begins. Now unless given.}
                announce: {type: boolean, description: Keep a Banner that says who is on duty.}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
