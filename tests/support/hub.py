"""A Hub on loopback that serves the unmodified `huggingface_hub` and `datasets` clients. It takes Xet and LFS.

with Hub() as hub:
    subprocess.run([...], env=os.environ | hub.environment())
"""

import base64
import hashlib
import json
import math
import mmap
import os
import re
import secrets
import shutil
import tempfile
import threading
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml

from . import xet
from .proxy import FaultProxy, LoopbackServer

_REPO = r"(?P<repo>[^/]+/[^/]+)"
_ROUTES = {
    r"GET /api/whoami-v2": "whoami",
    r"POST /api/repos/create": "create",
    r"POST /api/validate-yaml": "validate",
    rf"GET /api/datasets/{_REPO}(?:/revision/(?P<revision>[^/]+))?": "info",
    rf"GET /api/datasets/{_REPO}/tree/(?P<revision>[^/]+)/?(?P<path>.*)": "tree",
    rf"GET /api/datasets/{_REPO}/commits/(?P<revision>[^/]+)": "log",
    rf"POST /api/datasets/{_REPO}/paths-info/(?P<revision>[^/]+)": "paths_info",
    rf"POST /api/datasets/{_REPO}/preupload/(?P<revision>[^/]+)": "preupload",
    rf"POST /api/datasets/{_REPO}/commit/main": "commit",
    rf"POST /datasets/{_REPO}\.git/info/lfs/objects/batch": "batch",
    rf"(?:GET|HEAD) /datasets/{_REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)": "resolve",
    rf"GET /api/datasets/{_REPO}/xet-write-token/main": "xet_token",
    r"POST /xet/\w+/v1/xorbs/default/(?P<xorb>\w+)": "put_xorb",
    r"POST /xet/\w+/v1/shards": "put_shard",
    r"PUT /lfs/(?P<oid>\w+)/(?P<part>\d+)": "put_part",
    r"POST /lfs/(?P<oid>\w+)": "join_parts",
    r"(?:GET|HEAD) /lfs/(?P<oid>\w+)": "download",
}
_LARGE_BYTES = 10_000_000
_LICENSES = ("apache-2.0", "cc-by-4.0", "cc-by-nc-4.0", "cc0-1.0", "mit", "other", "unknown")  # a few of the real list
_LANGUAGES = ("de", "en", "ko", "pt", "yue")


@dataclass(frozen=True)
class File:
    sha256: str
    size: int
    git_id: str | None  # None for LFS files


@dataclass(frozen=True)
class Commit:
    title: str
    files: dict
    changes: int
    sha: str = field(default_factory=lambda: secrets.token_hex(20))


@dataclass
class Repo:
    private: bool
    commits: list = field(default_factory=list)


class _RefusalError(Exception):
    def __init__(self, status, message, code=None):
        self.status, self.message = status, message
        self.headers = {"X-Error-Message": message} | ({"X-Error-Code": code} if code else {})


class Hub(FaultProxy):
    """Takes the faults of a `FaultProxy`. Large files lie on disk, and are served under /lfs/ from another origin."""

    user = "tester"
    token, read_token = "hf_writes", "hf_reads"
    quota = math.inf  # bytes of large files
    files_per_commit = 100
    part_size = 16 << 20
    large_kinds = (".arrow", ".flac", ".gz", ".parquet", ".tar", ".wav", ".zip")

    def __init__(self):
        super().__init__("")
        self.repos = {}
        self.uploads = []  # the SHA-256 of each large file, as often as it arrived whole
        self._writing, self._xorbs, self._xet_key = threading.RLock(), {}, secrets.token_hex(8)
        self._new_xorbs, self._hooks = set(), []
        self.expire_signed_urls()

    def __enter__(self):
        self._resources = ExitStack()
        self._blobs = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="hub-")))
        self.storage = self._resources.enter_context(LoopbackServer())
        self.storage.serve = self.serve
        return super().__enter__()

    def __exit__(self, *details):
        super().__exit__(*details)
        self._resources.close()

    def environment(self):
        """What points a new process here, logged in."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": self.token,
            "HF_HUB_DISABLE_XET": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            # `datasets` also asks datasets-server.<host>. As its proxy, this server answers that with a 404.
            "http_proxy": self.url,
            "no_proxy": "127.0.0.1",
        }

    def expire_signed_urls(self):
        self._signature = f"{secrets.token_hex(8)}%2F%3D"  # as with a CDN, it holds only if it comes back as given

    def before(self, match, action):
        """Call `action` ahead of serving each request in whose "METHOD /path" the pattern `match` is found."""
        self._hooks.append((match, action))

    def serve(self, client):
        for match, action in self._hooks:
            if re.search(match, f"{client.command} {client.path}"):
                action()
        super().serve(client)

    def write(self, repo_id, files, private=True):
        """Commit {name: bytes, or None to delete} from behind the scenes. A new repository is made if need be."""
        repo = self.repos.get(repo_id) or self._new_repo(repo_id, private)
        stored = {name: data if data is None else self._store(name, data) for name, data in files.items()}
        if stored:
            self._append(repo, "Edit", stored)

    def files(self, repo_id, commit=-1):
        """{name: bytes}, without the .gitattributes that every repository starts with."""
        files = self.repos[repo_id].commits[commit].files
        return {name: (self._blobs / f.sha256).read_bytes() for name, f in files.items() if name != ".gitattributes"}

    def _forward(self, client, body):
        url = urlsplit(client.path)
        request = SimpleNamespace(headers=client.headers, body=body, query=parse_qs(url.query), url=url)
        try:
            for pattern, name in _ROUTES.items():
                if not url.netloc and (found := re.fullmatch(pattern, f"{client.command} {url.path}")):
                    arguments = {key: unquote(value) for key, value in found.groupdict().items() if value is not None}
                    reply = getattr(self, f"_{name}")(request, **arguments)
                    break
            else:
                raise _RefusalError(404, "No such endpoint")
        except _RefusalError as refusal:
            reply = refusal.status, refusal.headers, {"error": refusal.message}
        status, headers, data = reply if isinstance(reply, tuple) else (200, {}, reply)
        if isinstance(data, dict | list):
            headers, data = headers | {"Content-Type": "application/json"}, json.dumps(data).encode()
        return status, headers, len(data), b"" if client.command == "HEAD" else data

    def _admit(self, request, write=False):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not token:
            raise _RefusalError(401, "Invalid username or password.")
        if token not in (self.token, self.read_token):
            raise _RefusalError(401, "Invalid credentials in Authorization header")
        if write and token != self.token:
            raise _RefusalError(403, "You must use a write token to upload to a repository")

    def _admit_to_storage(self, request):
        if "Authorization" in request.headers:
            raise _RefusalError(400, "Storage must never see the token")
        if request.url.query != f"signature={self._signature}":
            raise _RefusalError(403, "The signature is wrong, or has expired")

    def _open(self, request, repo, revision="main", write=False):
        if write or repo not in self.repos or self.repos[repo].private:
            self._admit(request, write)
        if repo not in self.repos:
            raise _RefusalError(404, "Repository not found", "RepoNotFound")
        for commit in reversed(self.repos[repo].commits):
            if revision in ("main", commit.sha):
                return commit
        raise _RefusalError(404, "Invalid rev id", "RevisionNotFound")

    def _is_large(self, name, size):
        return size > _LARGE_BYTES or (size > 0 and name.endswith(self.large_kinds))

    def _whoami(self, request):
        self._admit(request)
        return {"type": "user", "name": self.user, "orgs": []}

    def _create(self, request):
        self._admit(request, write=True)
        asked = json.loads(request.body)
        repo_id = f"{asked.get('organization') or self.user}/{asked['name']}"
        with self._writing:
            if not (exists := repo_id in self.repos):
                self._new_repo(repo_id, bool(asked.get("private")) or asked.get("visibility") == "private")
        return 409 if exists else 200, {}, {"url": f"{self.url}/datasets/{repo_id}"}

    def _validate(self, request):
        header = re.match(r"---\n(.*?)\n---\n", json.loads(request.body)["content"], re.DOTALL)
        try:
            errors = list(_card_errors(yaml.safe_load(header[1] if header else "") or {}))
        except yaml.YAMLError as error:
            errors = [str(error)]
        return (400, {}, {"errors": [{"message": each} for each in errors]}) if errors else {}

    def _info(self, request, repo, revision="main"):
        commit = self._open(request, repo, revision)
        siblings = [{"rfilename": name} for name in commit.files]
        return {"id": repo, "sha": commit.sha, "private": self.repos[repo].private, "siblings": siblings}

    def _log(self, request, repo, revision):
        commit, commits = self._open(request, repo, revision), self.repos[repo].commits
        shared = {"authors": [], "date": "2025-01-01T00:00:00.000Z", "message": ""}
        return [{"id": each.sha, "title": each.title, **shared} for each in commits[commits.index(commit) :: -1]]

    def _tree(self, request, repo, revision, path):
        entries, prefix = _entries(self._open(request, repo, revision)), f"{path}/".lstrip("/")
        if path and entries.get(path, {}).get("type") != "directory":
            raise _RefusalError(404, f"{path} does not exist", "EntryNotFound")
        recursive = request.query.get("recursive", [""])[0].lower() in ("true", "1")
        inside = (name for name in entries if name.startswith(prefix))
        return [entries[name] for name in inside if recursive or "/" not in name[len(prefix) :]]

    def _paths_info(self, request, repo, revision):
        entries = _entries(self._open(request, repo, revision))
        return [entries[path] for path in parse_qs(request.body.decode()).get("paths", ()) if path in entries]

    def _preupload(self, request, repo, revision):
        there, replies = self._open(request, repo, revision, write=True).files, []
        for asked in json.loads(request.body)["files"]:
            mode, file = "lfs" if self._is_large(asked["path"], asked["size"]) else "regular", there.get(asked["path"])
            oid = file and (file.git_id or file.sha256)
            replies.append({"path": asked["path"], "uploadMode": mode, "shouldIgnore": False, "oid": oid})
        return {"files": replies}

    def _batch(self, request, repo):
        self._open(request, repo, write=True)
        objects = json.loads(request.body)["objects"]
        new = [each for each in objects if not (self._blobs / each["oid"]).exists()]
        used = sum((self._blobs / oid).stat().st_size for oid in set(self.uploads))
        if new and used + sum(each["size"] for each in new) > self.quota:
            raise _RefusalError(403, "Private repository storage limit reached, please upgrade your plan")
        for each in new:
            count = math.ceil(each["size"] / self.part_size)
            parts = {str(n): self._signed(f"{each['oid']}/{n}") for n in range(1, count + 1)}
            header = {"chunk_size": str(self.part_size), **parts}
            each["actions"] = {"upload": {"href": self._signed(each["oid"]), "header": header}}
        return {"transfer": "multipart", "objects": objects}

    def _xet_token(self, request, repo):
        self._open(request, repo, write=True)
        if sum((self._blobs / oid).stat().st_size for oid in set(self.uploads)) > self.quota:
            raise _RefusalError(403, "Private repository storage limit reached, please upgrade your plan")
        # The client remembers what each address has, and ports come round again.
        return {"casUrl": f"{self.storage.url}/xet/{self._xet_key}", "accessToken": self._xet_key, "exp": 1 << 32}

    def _admit_to_xet(self, request):
        if request.headers["Authorization"] != f"Bearer {self._xet_key}":
            raise _RefusalError(401, "Xet takes its own token")

    def _put_xorb(self, request, xorb):
        self._admit_to_xet(request)
        self._xorbs[xorb] = xet.chunks_of(request.body)
        self._new_xorbs.add(xorb)
        return {"was_inserted": True}

    def _put_shard(self, request):
        self._admit_to_xet(request)
        for data, xorbs in xet.files_of(request.body, self._xorbs):
            self.uploads += [self._store("", data).sha256] * bool(xorbs & self._new_xorbs)
            self._new_xorbs -= xorbs
        return {"result": 1}

    def _put_part(self, request, oid, part):
        self._admit_to_storage(request)
        name = f"{oid}.{part}.{secrets.token_hex(4)}"
        (self._blobs / name).write_bytes(request.body)
        return 200, {"ETag": name}, b""

    def _join_parts(self, request, oid):
        self._admit_to_storage(request)
        first, *rest = (self._blobs / part["etag"] for part in json.loads(request.body)["parts"])
        if not first.exists() and (self._blobs / oid).exists():  # the first reply was lost
            return {}
        with first.open("a+b") as whole:
            for path in rest:
                with path.open("rb") as part:
                    shutil.copyfileobj(part, whole, 1 << 20)
                path.unlink()
            whole.seek(0)
            if hashlib.file_digest(whole, "sha256").hexdigest() != oid:
                raise _RefusalError(400, "The upload does not match its SHA-256")
        first.replace(self._blobs / oid)
        self.uploads.append(oid)
        return {}

    def _commit(self, request, repo):
        header, *lines = map(json.loads, request.body.splitlines())
        with self._writing:
            head, changes = self._open(request, repo, write=True), {}
            if header["value"].get("parentCommit", head.sha) != head.sha:
                raise _RefusalError(412, "A commit has happened since. Please refresh and try again.")
            if len(lines) > self.files_per_commit:
                raise _RefusalError(413, "Too many files in one commit")
            for line in lines:
                changes |= self._changes(head, line["key"], **line["value"])
            sha = self._append(self.repos[repo], header["value"]["summary"], changes).sha
        return {"commitUrl": f"{self.url}/datasets/{repo}/commit/{sha}", "commitOid": sha}

    def _changes(self, head, kind, path, content="", oid="", **_):
        if kind == "file":
            return {path: self._store(path, base64.b64decode(content))}
        if kind == "lfsFile":
            if not (self._blobs / oid).is_file():
                raise _RefusalError(400, f"The LFS pointer of {path} points to a file that does not exist")
            return {path: File(oid, (self._blobs / oid).stat().st_size, None)}
        folder = f"{path.rstrip('/')}/"
        gone = [name for name in head.files if (name.startswith(folder) if kind == "deletedFolder" else name == path)]
        if not gone:
            raise _RefusalError(404, "A file with this name doesn't exist", "EntryNotFound")
        return dict.fromkeys(gone)

    def _resolve(self, request, repo, revision, path):
        commit = self._open(request, repo, revision)
        headers = {"X-Repo-Commit": commit.sha}
        if not (file := commit.files.get(path)):
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        if file.git_id:
            return self._send(request, file.sha256, headers | {"ETag": f'"{file.git_id}"'})
        link = {"Location": self._signed(file.sha256), "X-Linked-Etag": f'"{file.sha256}"', "X-Linked-Size": file.size}
        return 302, headers | link, b""

    def _download(self, request, oid):
        self._admit_to_storage(request)
        return self._send(request, oid, {"ETag": f'"{oid}"'})

    def _send(self, request, oid, headers):
        with (self._blobs / oid).open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b"")
        headers |= {"Accept-Ranges": "bytes"}
        if not (span := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))):
            return 200, headers, data
        start, end = int(span[1]), min(int(span[2] or size) + 1, size)
        if start >= size:
            return 416, headers, b""
        return 206, headers | {"Content-Range": f"bytes {start}-{end - 1}/{size}"}, data[start:end]

    def _signed(self, name):
        return f"{self.storage.url}/lfs/{name}?signature={self._signature}"

    def _store(self, name, data):
        sha256, git_id = hashlib.sha256(data).hexdigest(), hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
        if not (self._blobs / sha256).exists():
            (self._blobs / sha256).write_bytes(data)
        return File(sha256, len(data), None if self._is_large(name, len(data)) else git_id)

    def _new_repo(self, repo_id, private):
        repo = Repo(private)
        self._append(repo, "initial commit", {".gitattributes": self._store(".gitattributes", b"*.tar filter=lfs\n")})
        return self.repos.setdefault(repo_id, repo)

    def _append(self, repo, title, changes):
        with self._writing:
            files = (repo.commits[-1].files if repo.commits else {}) | changes
            repo.commits.append(Commit(title, {name: f for name, f in sorted(files.items()) if f}, len(changes)))
            return repo.commits[-1]


def _card_errors(metadata):
    if metadata.get("license", "unknown") not in _LICENSES:
        yield f'"license" must be one of {", ".join(_LICENSES)}'
    if not re.fullmatch(r"[a-z0-9.-]+", metadata.get("license_name", "none")):
        yield '"license_name" fails to match the required pattern'
    if not re.fullmatch(r"https?://\S+|LICENSE(\.md)?", metadata.get("license_link", "LICENSE")):
        yield '"license_link" must be a valid uri'
    yield from (f'"{each}" must be an ISO 639 code' for each in metadata.get("language", ()) if each not in _LANGUAGES)


def _entries(commit):
    entries = {}
    for name, file in commit.files.items():
        for folder in map(str, PurePosixPath(name).parents[-2::-1]):
            entries[folder] = {"type": "directory", "path": folder, "size": 0, "oid": commit.sha}
        lfs = None if file.git_id else {"oid": file.sha256, "size": file.size, "pointerSize": 134}
        oid = file.git_id or file.sha256[:40]
        entries[name] = {"type": "file", "path": name, "size": file.size, "oid": oid, "lfs": lfs}
    return entries


@pytest.fixture
def hub(monkeypatch):
    """An empty `Hub` that this process and its children use, logged in as `hub.user`."""
    import datasets.config
    from huggingface_hub import HfFileSystem, constants, file_download, hf_api

    before = constants.ENDPOINT
    with Hub() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        # Both libraries read the environment once, on import.
        for module in (constants, file_download, datasets.config):
            for name, value in list(vars(module).items()):
                if name.isupper() and isinstance(value, str) and value.startswith(before):
                    monkeypatch.setattr(module, name, server.url + value.removeprefix(before))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
        HfFileSystem.clear_instance_cache()
        yield server
        HfFileSystem.clear_instance_cache()


@pytest.fixture
def lfs(hub, monkeypatch):
    """Uploads go by Git LFS, as they do where Xet is turned off."""
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
