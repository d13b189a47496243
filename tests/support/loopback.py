"""Import this before any client library, so that nothing can reach beyond 127.0.0.1 or touch the user's caches."""

import os
import tempfile

os.environ.update(
    AWS_ACCESS_KEY_ID="testkey",
    AWS_SECRET_ACCESS_KEY="testsecret123",
    AWS_REGION="us-east-1",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    HF_ENDPOINT="http://127.0.0.1:9",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_ETAG_TIMEOUT="600",  # whatever the shell has, since the client overflows on a very large one
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    HF_XET_CLIENT_RETRY_MAX_ATTEMPTS="0",  # its own pauses take seconds
    HF_XET_DATA_DEFAULT_CAS_ENDPOINT="http://127.0.0.1:9",
    HF_XET_TELEMETRY_ENABLED="false",
    OMP_NUM_THREADS="1",
    SPEECHSHARDS_RETRY_SECONDS="60",
)
for name in ("AWS_SESSION_TOKEN", "AWS_PROFILE", "HF_TOKEN"):
    os.environ.pop(name, None)
_home = tempfile.TemporaryDirectory(prefix="speechshards-tests-")
os.environ.update(
    HF_HOME=f"{_home.name}/huggingface",
    SPEECHSHARDS_SCRATCH=f"{_home.name}/scratch",
    XDG_CACHE_HOME=f"{_home.name}/cache",
)
