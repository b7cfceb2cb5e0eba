"""ConfigMaps and Secrets of one key, WORD, and the parts of a spec that read them."""

from demo.api import Api, Object

from .pods import Pods


def create(client: Api, pods: Pods, kind: str, name: str, **fields: object) -> str:
    """Makes any object in the test's namespace, and returns its path. `kind` is a plural."""
    path = f"/api/v1/namespaces/{pods.namespace}/{kind}"
    client.create(path, {"metadata": {"name": name}, **fields})
    return f"{path}/{name}"


class Source:
    """`kind` is "configMap" or "secret". It does not exist until put()."""

    def __init__(self, client: Api, pods: Pods, kind: str, name: str) -> None:
        self._api = client
        self._kind = kind
        self._name = name
        self._collection = f"/api/v1/namespaces/{pods.namespace}/{kind.lower()}s"
        self.path = f"{self._collection}/{name}"
        self.mount: Object = {"name": name, "mountPath": f"/{name}"}

    def put(self, word: str) -> "Source":
        content = {"stringData" if self._kind == "secret" else "data": {"WORD": word}}
        if self._api.find(self.path):
            self._api.patch(self.path, content)
        else:
            self._api.create(self._collection, {"metadata": {"name": self._name}, **content})
        return self

    def env(self, prefix: str = "", optional: bool = False) -> Object:
        """An item of envFrom."""
        return {"prefix": prefix, f"{self._kind}Ref": {"name": self._name, "optional": optional}}

    def volume(self, optional: bool = False) -> Object:
        key = "secretName" if self._kind == "secret" else "name"
        return {"name": self._name, self._kind: {key: self._name, "optional": optional}}
