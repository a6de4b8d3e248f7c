"""The errors that come from outside. Any other error is a bug of ours, and is neither retried nor explained away."""

from botocore.exceptions import BotoCoreError, ClientError

from mwaa_cutover.errors import CutoverError

SERVICE_ERRORS = (CutoverError, ClientError, BotoCoreError)
