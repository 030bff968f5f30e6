"""As much of Google Cloud as gcloud needs to find a TPU and log in to it: the TPU, Compute Engine
and OS Login APIs, and IAP's tunnel. The workers are real sshd servers on loopback addresses."""

import base64
import hashlib
import json
import re
import select
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from sshd import Host

PROJECT, ZONE, TOKEN = "lab", "us-central2-b", "invented-token"
PLACE = f"projects/{PROJECT}/locations/{ZONE}"


class Worker(Host):
    def __init__(self, hosts, name, internal, external):
        super().__init__(hosts, name, internal, env={"WORKER_NAME": name})
        self.internal, self.external = internal, external
        self.settings = [f"ListenAddress {external}:{self.port}"]
        self.published_key = self.public_key.split()[1]
        hosts.all.append(self)


class Tpu:
    def __init__(self, hosts, number, name, count, fields):
        self.workers = [
            Worker(
                hosts,
                f"{name}-w-{i}",
                internal=f"127.10.{number}.{i + 1}",
                external=f"127.34.{number}.{i + 1}",
            )
            for i in range(count)
        ]
        self.node = {
            "name": f"{PLACE}/nodes/{name}",
            "id": str(7_000_000_000_000_000_000 + number),
            "apiVersion": "V2",
            "state": "READY",
            "networkEndpoints": [
                {"ipAddress": w.internal, "accessConfig": {"externalIp": w.external}}
                for w in self.workers
            ],
            **fields,
        }

    def start(self):
        for worker in self.workers:
            worker.start()
        return self

    def guest_attributes(self, wanted):
        def items(worker):
            return [
                {"namespace": "deviceInfo", "key": "hostname", "value": worker.name},
                {"namespace": "hostkeys", "key": "ssh-ed25519", "value": worker.published_key},
            ]

        workers = [self.workers[int(i)] for i in wanted if i] or self.workers
        return {"guestAttributes": [{"queryValue": {"items": items(w)}} for w in workers]}

    def authorize(self, keys):
        for worker in self.workers:
            worker.authorized_keys.write_text("\n".join(keys) + "\n")


class Cloud(ThreadingHTTPServer):
    def __init__(self, hosts):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.hosts = hosts
        hosts.port = 22
        self.tpus = {}
        self.project_metadata = {}
        self.login_profile = {"name": "1"}
        self.forbidden = []  # parts of the paths that are answered with 403
        self.changes = []
        self.tunnels = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def add_tpu(self, name, count, **fields):
        self.tpus[name] = Tpu(self.hosts, len(self.tpus), name, count, fields)
        return self.tpus[name]

    def server_close(self):
        self.shutdown()
        super().server_close()

    def answer(self, method, path, body):
        """None for what does not exist."""
        if match := re.fullmatch(rf"/v2/{PLACE}/nodes/([^:]+)(:getGuestAttributes)?", path):
            tpu = self.tpus.get(match[1])
            if tpu and match[2]:
                return tpu.guest_attributes(body.get("workerIds", []))
            if tpu and method == "PATCH":
                return self._set_metadata(tpu, body["metadata"])
            return tpu and tpu.node
        if path.startswith(f"/v2/{PLACE}/operations/"):
            name = path.rpartition("/")[2]
            return self._operation(self.tpus[name])
        if path == f"/compute/v1/projects/{PROJECT}":
            items = [{"key": k, "value": v} for k, v in self.project_metadata.items()]
            return {"name": PROJECT, "commonInstanceMetadata": {"items": items}}
        if path.endswith(":importSshPublicKey"):
            return self._import_key(body["key"])
        return self.login_profile if path.endswith("/loginProfile") else None

    def _operation(self, tpu):
        name = tpu.node["name"]
        response = {"@type": "type.googleapis.com/google.cloud.tpu.v2.Node", "name": name}
        return {"name": name.replace("/nodes/", "/operations/"), "done": True, "response": response}

    def _set_metadata(self, tpu, metadata):
        self.changes.append("metadata")
        tpu.node["metadata"] = metadata
        tpu.authorize([line.partition(":")[2] for line in metadata["ssh-keys"].splitlines()])
        return self._operation(tpu)

    def _import_key(self, key):
        self.changes.append("login profile")
        self.login_profile["posixAccounts"] = [{"username": "root", "primary": True}]
        self.login_profile["sshPublicKeys"] = {"f": {"key": key, "fingerprint": "f"}}
        for tpu in self.tpus.values():
            tpu.authorize([key])
        return {"loginProfile": self.login_profile}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        # slicerun kills a gcloud whose answer it no longer needs.
        try:
            super().handle()
        except ConnectionError:
            return

    def respond(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            self.refuse(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.")
        elif any(part in url.path for part in self.server.forbidden):
            self.refuse(403, "PERMISSION_DENIED", "The caller does not have permission")
        elif url.path == "/v4/connect":
            self.tunnel(dict(parse_qsl(url.query)))
        elif answer := self.server.answer(self.command, url.path, body):
            self.send_json(200, answer)
        else:
            self.refuse(404, "NOT_FOUND", f"Resource '{url.path}' was not found")

    do_GET = do_POST = do_PATCH = respond

    def refuse(self, code, status, message):
        self.send_json(code, {"error": {"code": code, "status": status, "message": message}})

    def send_json(self, code, value):
        text = json.dumps(value).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def tunnel(self, query):
        self.server.tunnels.append((query["project"], query["zone"], query["instance"]))
        [worker] = [w for w in self.server.hosts.all if w.name == query["instance"]]
        nonce = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Protocol", self.headers["Sec-WebSocket-Protocol"])
        accept = base64.b64encode(hashlib.sha1(nonce.encode()).digest()).decode()
        self.send_header("Sec-WebSocket-Accept", accept)
        self.end_headers()
        self.close_connection = True
        with socket.create_connection((worker.internal, int(query["port"]))) as sshd:
            Tunnel(self.connection).relay(sshd)

    def log_message(self, *_):
        pass


class Tunnel:
    """IAP's messages, each in one WebSocket frame: a tag, and for most a length and bytes."""

    CONNECTED, DATA, ACKNOWLEDGE = 1, 4, 7
    BINARY, CLOSE = 0x82, 0x88

    def __init__(self, client):
        self.client = client

    def relay(self, server):
        self.send(struct.pack(">HI1s", self.CONNECTED, 1, b"s"))
        received = 0
        while True:
            if server in select.select([self.client, server], [], [])[0]:
                if not (data := server.recv(16384)):
                    self.client.sendall(struct.pack(">BBH", self.CLOSE, 2, 1000))
                    return
                self.send(struct.pack(">HI", self.DATA, len(data)) + data)
                continue
            kind, message = self.receive()
            if kind == self.CLOSE:
                return
            if kind == self.BINARY and int.from_bytes(message[:2]) == self.DATA:
                server.sendall(message[6:])
                received += len(message) - 6
                self.send(struct.pack(">HQ", self.ACKNOWLEDGE, received))

    def send(self, message):
        size = (
            bytes([len(message)]) if len(message) < 126 else struct.pack(">BH", 126, len(message))
        )
        self.client.sendall(bytes([self.BINARY]) + size + message)

    def receive(self):
        kind, size = self.read(2)
        size &= 0x7F
        if size == 126:
            size = int.from_bytes(self.read(2))
        mask = (self.read(4) * (size // 4 + 1))[:size]
        return kind, (int.from_bytes(self.read(size)) ^ int.from_bytes(mask)).to_bytes(size)

    def read(self, size):
        data = self.client.recv(size, socket.MSG_WAITALL) if size else b""
        if len(data) < size:
            raise ConnectionResetError
        return data
