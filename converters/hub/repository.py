"""A dataset repository on the Hub. Every request to it goes through here."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from typing import Any

import huggingface_hub as hub
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import build_hf_headers, disable_progress_bars, hf_raise_for_status, validate_repo_id

from ...loaders.core.errors import DataError, StorageError, UsageError
from ...loaders.core.storage import http_status, longest_silence, open_folder, redact, retry
from .revision import Revision

_LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that may write there."
_FULL = re.compile(r"storage (limit|space)|quota", re.IGNORECASE)


class Repository:
    def __init__(self, repo_id: str, token: str | None, may_be_public: bool) -> None:
        try:
            validate_repo_id(repo_id)
        except HFValidationError:
            raise UsageError(
                f"{redact(repo_id)!r} is not a repository id. Give one such as your-name/corpus."
            ) from None
        self._token = (token or "").strip() or True  # the saved one is read for each request, since it can expire
        if not self._current_token():
            raise StorageError(f"{repo_id}: you are not logged in to the Hub. {_LOG_IN}")
        self._api = hub.HfApi(token=self._token)
        self._may_be_public = may_be_public
        self.is_private = not may_be_public
        self.id = repo_id
        if "/" not in repo_id:
            self.id = f"{self._call(self._api.whoami)['name']}/{repo_id}"
        self.url = f"{self._api.endpoint}/datasets/{self.id}"
        self._place: dict[str, Any] = {"repo_id": self.id, "repo_type": "dataset"}

    def head(self) -> Revision:
        sha = self._latest_commit()
        entries = sha and self._call(lambda: [*self._api.list_repo_tree(**self._place, revision=sha, recursive=True)])
        sizes = {entry.path: entry.size for entry in entries or () if isinstance(entry, RepoFile)}
        return Revision(self.id, sha, sizes, open_folder(f"hf://datasets/{self.id}@{sha}", {"token": self._token}))

    def create(self) -> Revision:
        """If someone else got there first, the Hub ignores `private`; `head` notices."""
        self._call(lambda: self._api.create_repo(**self._place, private=not self._may_be_public, exist_ok=True))
        if not (head := self.head()).sha:
            raise StorageError(f"{self.id}: the name is taken by a repository that you cannot see. {_LOG_IN}")
        return head

    def check_card(self, card: bytes) -> None:
        """The Hub would otherwise look at it only in the last commit, once every shard is up."""

        def check() -> None:
            try:
                hub.RepoCard(card.decode()).validate("dataset")
            except ValueError as error:
                raise DataError(
                    f"{self.id}: the Hub does not accept the dataset's card: {' '.join(str(error).split())}. Convert "
                    "again with another `license` or `language`. If the card was edited on the Hub, mend it there."
                ) from None

        self._call(check)

    def upload(self, name: str, content: str | bytes) -> hub.CommitOperationAdd:
        """Send a file, given by path or value, ahead of its commit. The Hub skips content that it already has."""
        addition = hub.CommitOperationAdd(name, content)

        def send() -> None:
            try:
                self._api.preupload_lfs_files(**self._place, additions=[addition])
            except ConnectionError as error:
                if http_status(error) == 403:  # Xet drops the Hub's reason, such as a full account, so ask for it
                    url = f"{self._api.endpoint}/api/datasets/{self.id}/xet-write-token/main"
                    hf_raise_for_status(hub.get_session().get(url, headers=build_hf_headers(token=self._token)))
                raise

        self._call(send)
        if addition.path_or_fileobj:  # small files travel inside the commit, when the path may be gone
            with addition.as_file() as file:
                addition.path_or_fileobj = file.read()
        return addition

    def commit(self, parent: str | None, title: str, operations: list[hub.CommitOperation]) -> None:
        """Does nothing if the head has moved, be it by another writer or by a try of ours whose reply was lost."""
        details: dict[str, Any] = {"operations": operations, "commit_message": title, "parent_commit": parent}

        def send() -> None:
            try:
                if self._latest_commit() == parent:  # uploads take hours, so this looks at the visibility again
                    self._api.create_commit(**self._place, **details)
            except OSError as error:
                if http_status(error) not in (409, 412):
                    raise

        self._call(send)

    def _latest_commit(self) -> str | None:
        def ask() -> hub.DatasetInfo | None:
            try:
                return self._api.dataset_info(self.id)
            except RepositoryNotFoundError:
                return None

        if not (info := self._call(ask)):
            return None
        self.is_private = bool(info.private)
        if not self.is_private and not self._may_be_public:
            raise DataError(
                f"{self.id}: is a public repository. Choose another name, or make it private in its settings. "
                "To publish openly licensed data there, add --public."
            )
        return info.sha

    def _call[T](self, action: Callable[[], T]) -> T:
        def attempt() -> T:
            # The client would wait for ever on a dead connection. A large commit may take a minute.
            hub.get_session().timeout, token = 4 * longest_silence(None), self._current_token()
            try:
                return action()
            except JSONDecodeError:  # the client parses some replies before it looks at their status
                raise ConnectionError("the reply was not JSON") from None
            except (OSError, RuntimeError, ValueError) as error:
                was_renewed = http_status(error) == 401 and self._current_token() != token
                failure = ConnectionError("the token expired meanwhile") if was_renewed else self._explain(error)
            raise failure

        return retry(attempt, self.id)

    def _current_token(self) -> str | None:
        return self._token if isinstance(self._token, str) else hub.get_token()

    def _explain(self, error: BaseException) -> BaseException:
        """A final error with its remedy, or else one for `retry` to judge."""
        if isinstance(error, RuntimeError) and error.__cause__:  # the client wraps whatever ends an upload
            error = error.__cause__
        status, text = http_status(error), redact(" ".join(str(error).split())).rstrip(".")
        if status in (402, 507) or (status != 429 and _FULL.search(text.replace(self.id, ""))):
            return StorageError(
                f"{self.id}: the account's storage on the Hub is full. Free some (old versions count until the "
                "history is squashed), upgrade the plan, or choose fewer splits with --split. Then push again."
            )
        if status in (401, 403):
            cause = "does not accept the token" if status == 401 else "does not let this token write there"
            return StorageError(f"{self.id}: the Hub {cause}. {_LOG_IN}")
        if type(error) is RuntimeError:  # from Xet, or from a client that another thread closed during an outage
            return ConnectionError(text)
        if type(error) is ValueError:
            return StorageError(f"{self.id}: {text}. Mend that, then push again.")
        return error


@contextmanager
def borrow_client() -> Iterator[None]:
    """`huggingface_hub` has one client for the process. Silence its bars, and leave it as it was."""
    timeout = hub.get_session().timeout
    try:
        with disable_progress_bars():
            yield
    finally:
        hub.get_session().timeout = timeout
