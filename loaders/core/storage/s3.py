"""A folder in S3. s3fs sends the parts of a file in turn, and takes two or three requests to find nothing."""

import io
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import IO, Any

from ..errors import MissingFileError, OutageError, StorageError
from .ranges import Reply, checked_reply, range_header
from .remote import RemoteFolder
from .retries import redact, retry

_PART = 32 << 20  # up to two go in one request, which takes in a whole reel of the spool
_MOST_PARTS = 10_000
_LARGEST_COPY = 5 * 10**9  # in one request
_PARTS_AT_ONCE = 8
_NOT_THE_STORE = "the server answers with a web page, or with something else that no store sends"
_FEWEST_DELETES, _MOST_DELETES = 33, 1000  # in one request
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
        self._put(name, len(data), lambda start, end: data[start:end])

    def copy(self, name: str, new_name: str, size: int) -> None:
        def whole(fs: Any, path: str) -> None:
            _request(fs, "copy_object", CopySource=origin, **_address(fs, path))

        def part(fs: Any, start: int, end: int, where: dict[str, Any]) -> str:
            reply = _request(
                fs, "upload_part_copy", CopySource=origin, CopySourceRange=f"bytes={start}-{end - 1}", **where
            )
            return reply["CopyPartResult"]["ETag"]

        fs, root = self._connect()
        origin = _address(fs, f"{root}/{name}")
        # Not every store can copy in parts, or copy at all.
        ways = [partial(self._send, new_name, size, whole, part)]
        if 2 * _PART < size <= _LARGEST_COPY:
            ways.append(partial(self._call, new_name, whole, "write"))
        for way in ways:
            try:
                return way()
            except StorageError as error:
                if isinstance(error, MissingFileError | OutageError):
                    raise
        with self.create(new_name) as file:
            file.writelines(self.chunks(name, size))
        return None

    def remove(self, *names: str) -> None:
        for first in range(0, len(names), _MOST_DELETES):
            group = names[first : first + _MOST_DELETES]
            if len(group) < _FEWEST_DELETES or not self._remove_at_once(group):
                super().remove(*group)

    def _remove_at_once(self, names: tuple[str, ...]) -> bool:
        """Not every store takes this request. Single ones then do the work, or tell what is wrong."""
        fs, root = self._connect("write")
        keys = [{"Key": _address(fs, f"{root}/{name}")["Key"]} for name in names]
        with suppress(Exception):
            reply = _request(fs, "delete_objects", Bucket=fs.split_path(root)[0], Delete={"Objects": keys})
            return not reply.get("Errors")
        return False

    def _get(self, fs: Any, path: str, start: int, end: int | None) -> Reply:
        async def get() -> Reply:
            reply = await fs._call_s3("get_object", Range=range_header(start, end), **_address(fs, path))
            with closing(reply["Body"]) as body:
                data = await body.read()
            details = reply.get("ContentRange", ""), reply.get("ContentType", "")
            return checked_reply(f"s3://{redact(path)}", start, end, data, *details)

        return self._wait(fs, get())

    def _info(self, fs: Any, path: str) -> dict[str, Any]:
        if not (address := _address(fs, path.rstrip("/")))["Key"]:
            return {"type": "directory"}
        head = _request(fs, "head_object", **address)
        size = head["ContentLength"]
        # A file may have been stored as HTML, and then a range confirms that.
        is_genuine = self._get(fs, path, 0, 64).file_size == size if _is_web_page(head) else size > 0 or "ETag" in head
        if not is_genuine:
            raise ConnectionError(_NOT_THE_STORE)
        return {**head, "type": "file", "size": size}

    def _find(self, fs: Any, path: str) -> dict[str, dict[str, Any]]:
        bucket, key, _ = fs.split_path(path)
        query, found = {"Bucket": bucket, "Prefix": key and f"{key}/"}, dict[str, dict[str, Any]]()
        while True:
            page = _request(fs, "list_objects_v2", **query)
            found |= {f"{bucket}/{each['Key']}": {**each, "size": each["Size"]} for each in page.get("Contents", ())}
            if not page["IsTruncated"]:
                return found
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _delete(self, fs: Any, path: str) -> None:
        _request(fs, "delete_object", **_address(fs, path))

    def _upload(self, name: str, file: IO[bytes]) -> None:
        self._put(name, file.seek(0, os.SEEK_END), partial(_Stretch, file))

    def _put(self, name: str, size: int, body: Callable[[int, int], object]) -> None:
        def whole(fs: Any, path: str) -> None:
            _request(fs, "put_object", Body=body(0, size), **_address(fs, path))

        def part(fs: Any, start: int, end: int, where: dict[str, Any]) -> str:
            return _request(fs, "upload_part", Body=body(start, end), **where)["ETag"]

        self._send(name, size, whole, part)

    def _send(
        self,
        name: str,
        size: int,
        whole: Callable[[Any, str], None],
        part: Callable[[Any, int, int, dict[str, Any]], str],
    ) -> None:
        """Each part is tried again by itself. If the last reply is lost, all starts over: only that is surely right."""
        step = max(_PART, -(-size // _MOST_PARTS))

        def in_parts(fs: Any, path: str) -> None:
            upload, ended = _address(fs, path), threading.Event()
            upload["UploadId"] = _request(fs, "create_multipart_upload", **upload)["UploadId"]

            def send(start: int) -> dict[str, Any]:
                end, number = min(start + step, size), {"PartNumber": start // step + 1}
                tag = retry(lambda: part(fs, start, end, upload | number), self.locate(name), self.retry_seconds, ended)
                return {**number, "ETag": tag}

            try:
                with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
                    try:
                        parts = list(pool.map(send, range(0, size, step)))
                    finally:
                        ended.set()
                _request(fs, "complete_multipart_upload", MultipartUpload={"Parts": parts}, **upload)
            except BaseException:
                with suppress(Exception):
                    fs.call_s3("abort_multipart_upload", **upload)
                raise

        self._call(name, whole if size <= 2 * _PART else in_parts, "write")


class _Stretch(io.RawIOBase):
    """Of a file, with a position of its own. The client hashes and sends it bit by bit, so it takes no memory."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file, self._start, self._size, self._position = file, start, end - start, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._position
        data = os.pread(self._file.fileno(), left if size < 0 else min(size, left), self._start + self._position)
        self._position += len(data)
        return data


def _request(fs: Any, method: str, **arguments: Any) -> dict[str, Any]:
    reply = fs.call_s3(method, fs.req_kw, **arguments)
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
    return {"Bucket": bucket, "Key": key}
