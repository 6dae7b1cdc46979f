"""`DIR/whereabouts.json`: how whoever has the data folder reaches the sidecar that runs on it."""

from pathlib import Path
from typing import Self

from msgspec import Struct

from dgxlens.datadir.json_files import decode_up_to, write_whole
from dgxlens.errors import UserError

FILE_NAME = "whereabouts.json"
FORMAT = 1


class SidecarAddress(Struct, frozen=True, kw_only=True):
    """The supervisor writes it at each start and redeploy."""

    format: int = FORMAT
    host_name: str = ""
    relay_url: str  # if it is https, the certificate is not for this address
    relay_key: str  # the sidecar's own: it passes --keys and --allow, and is always recorded
    upstream_url: str = ""
    deployment_file: str | None = None
    budget_file: str | None = None
    admin_url: str = ""  # from this machine
    public_url: str = ""  # of the page, for links

    @classmethod
    def read(cls, data: Path) -> Self:
        path = data / FILE_NAME
        try:
            text = path.read_bytes()
            return decode_up_to(FORMAT, text, cls, path)
        except (FileNotFoundError, NotADirectoryError):
            raise UserError(
                f"no sidecar of this version has run on {data}."
                " Give the folder that a running `dgxlens proxy` has as --data."
            ) from None
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}.") from None
        except ValueError as error:
            raise UserError(f"cannot read {path}: {error}. Restart the sidecar.") from None

    def write(self, data: Path) -> None:
        write_whole(data / FILE_NAME, self)

    def __repr__(self) -> str:
        return f"SidecarAddress({self.relay_url})"  # never the key
