"""A folder in S3. s3fs sends the parts of a file in turn, and takes two or three requests to find nothing."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import batched
from typing import IO, Any

from ..errors import MissingFileError, OutageError, StorageError
from .client import connect
from .ranges import Reply, checked_reply, range_header
from .remote import RemoteFolder
from .retries import retry
from .streams import Cursor

type Content = Callable[[int, int], dict[str, Any]]  # the arguments that give the bytes from a start to an end

_PART = 32 << 20  # up to two go in one request
_MOST_PARTS = 10_000
_PARTS_AT_ONCE = 8
_FEWEST_DELETES, _MOST_DELETES = 33, 1000  # in one request
_NOT_THE_STORE = "the server answers with a web page, or with something else that no store sends"
# What the store's own answer always has. The client takes any reply with status 200 for one.
_PROOFS = {
    "complete_multipart_upload": "ETag",
    "copy_object": "CopyObjectResult",
    "create_multipart_upload": "UploadId",
    "delete_objects": "Deleted",
    "head_object": "ContentLength",
    "list_objects_v2": "IsTruncated",
    "put_object": "ETag",
    "upload_part": "ETag",
    "upload_part_copy": "CopyPartResult",
}


class S3Folder(RemoteFolder):
    def write(self, name: str, data: bytes) -> None:
        self._put(name, len(data), lambda start, end: {"Body": data[start:end]})

    def copy(self, name: str, new_name: str, size: int) -> None:
        """Not every store can copy in parts, or copy at all."""

        def part(start: int, end: int) -> dict[str, Any]:
            return {"CopySource": origin, "CopySourceRange": range_header(start, end)}

        origin = _address(self._fs, self._path(name))
        ways: list[Callable[[Any, str], object]] = [partial(_request, method="copy_object", CopySource=origin)]
        if size > 2 * _PART:
            ways.insert(0, partial(self._in_parts, "upload_part_copy", size, part))
        for way in ways:
            try:
                return self._change(new_name, way)
            except StorageError as error:
                if isinstance(error, MissingFileError | OutageError):
                    raise
        with self.create(new_name) as file:
            return file.writelines(self.chunks(name, size))

    def remove(self, *names: str) -> None:
        """Not every store can remove many at once. Single requests then do the work, or tell what is wrong."""
        self.check_writable()
        for group in batched(names, _MOST_DELETES, strict=False):
            keys = [{"Key": _address(self._fs, self._path(name))["Key"]} for name in group]
            at_once = partial(_request, self._fs, self._path("").partition("/")[0], "delete_objects")
            with suppress(Exception):
                if len(group) >= _FEWEST_DELETES and not at_once(Delete={"Objects": keys}).get("Errors"):
                    continue
            super().remove(*group)

    def _connect(self, silence: float) -> tuple[Any, str]:
        config = {"connect_timeout": silence, "read_timeout": silence, "max_pool_connections": 32}
        config |= {"retries": {"mode": "standard", "total_max_attempts": 1}} | self._options.get("config_kwargs", {})
        fs, root = connect(self.url + self._query, self._options | {"config_kwargs": config})
        fs.retries = 1  # trying again is left to `retry`
        return fs, root

    def _get(self, fs: Any, path: str, start: int, end: int | None) -> Reply:
        async def get() -> Reply:
            reply = await fs._call_s3("get_object", Range=range_header(start, end), **_address(fs, path))
            with closing(reply["Body"]) as body:
                data = await body.read()
            return checked_reply(
                str(self), start, end, data, reply.get("ContentRange", ""), reply.get("ContentType", "")
            )

        return self._wait(fs, get())

    def _info(self, fs: Any, path: str) -> dict[str, Any]:
        size = (head := _request(fs, path, "head_object"))["ContentLength"]
        # A file may have been stored as HTML, and then a range confirms that.
        is_genuine = self._get(fs, path, 0, 64).file_size == size if _is_web_page(head) else size > 0 or "ETag" in head
        if not is_genuine:
            raise ConnectionError(_NOT_THE_STORE)
        return {**head, "type": "file", "size": size}

    def _find(self, fs: Any, path: str) -> dict[str, dict[str, Any]]:
        bucket, key, _ = fs.split_path(path)
        query, found = {"Prefix": key and f"{key}/"}, dict[str, dict[str, Any]]()
        while True:
            page = _request(fs, bucket, "list_objects_v2", **query)
            found |= {f"{bucket}/{each['Key']}": {**each, "size": each["Size"]} for each in page.get("Contents", ())}
            if not page["IsTruncated"]:
                return found
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _delete(self, fs: Any, path: str) -> None:
        _request(fs, path, "delete_object")

    def upload(self, name: str, file: IO[bytes]) -> None:
        def content(start: int, end: int) -> dict[str, Any]:
            """The client hashes and sends it bit by bit, so it takes no memory."""
            return {"Body": Cursor(lambda offset, size: os.pread(file.fileno(), size, start + offset), end - start)}

        self._put(name, file.seek(0, os.SEEK_END), content)

    def _put(self, name: str, size: int, content: Content) -> None:
        if size > 2 * _PART:
            self._change(name, partial(self._in_parts, "upload_part", size, content))
        else:
            self._change(name, lambda fs, path: _request(fs, path, "put_object", **content(0, size)))

    def _in_parts(self, method: str, size: int, content: Content, fs: Any, path: str) -> None:
        """Each part is tried again by itself. If the last reply is lost, all starts over: only that is surely right."""
        step, ended = max(_PART, -(-size // _MOST_PARTS)), threading.Event()
        request = partial(_request, fs, path, UploadId=_request(fs, path, "create_multipart_upload")["UploadId"])

        def send(start: int) -> dict[str, Any]:
            end, part = min(start + step, size), {"PartNumber": start // step + 1}
            reply = retry(
                lambda: request(method, **part, **content(start, end)), f"s3://{path}", self.retry_seconds, ended
            )
            return part | {"ETag": reply.get("CopyPartResult", reply)["ETag"]}

        with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
            try:
                parts = list(pool.map(send, range(0, size, step)))
                request("complete_multipart_upload", MultipartUpload={"Parts": parts})
            except BaseException:
                ended.set()
                pool.shutdown()
                with suppress(Exception):
                    request("abort_multipart_upload")
                raise


def _request(fs: Any, path: str, method: str, **arguments: Any) -> dict[str, Any]:
    reply = fs.call_s3(method, fs.req_kw, **_address(fs, path), **arguments)
    is_genuine = reply.get(_PROOFS[method]) not in (None, {}) if method in _PROOFS else not _is_web_page(reply)
    if not is_genuine:
        raise ConnectionError(_NOT_THE_STORE)
    return reply


def _is_web_page(reply: dict[str, Any]) -> bool:
    details = reply["ResponseMetadata"]
    is_empty = details["HTTPStatusCode"] == 204 or details["HTTPHeaders"].get("content-length") == "0"
    return not is_empty and details["HTTPHeaders"].get("content-type", "").startswith("text/html")


def _address(fs: Any, path: str) -> dict[str, str]:
    bucket, key, _ = fs.split_path(path)
    return {"Bucket": bucket, "Key": key} if key else {"Bucket": bucket}
