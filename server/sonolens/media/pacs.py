"""Send a DICOM file to a PACS by C-STORE."""

from dataclasses import dataclass
from typing import BinaryIO, Self
from urllib.parse import unquote, urlsplit

from sonolens.errors import InputError

TIMEOUT_S = 20
CALLING_TITLE = "SONOLENS"
WARNING_STATUSES = range(0xB000, 0xC000)  # stored, with a remark


@dataclass(frozen=True)
class Pacs:
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, address: str) -> Self:
        try:
            parts = urlsplit(f"//{address}")
            if parts.username and len(unquote(parts.username)) <= 16 and parts.hostname and parts.port:
                return cls(unquote(parts.username), parts.hostname, parts.port)
        except ValueError:
            pass
        raise InputError("bad_option", f"A PACS is given as TITLE@HOST:PORT, not {address}.")

    def send(self, file: BinaryIO) -> None:
        # These are slow to import, and most servers never send.
        import pydicom
        from pynetdicom import AE

        from sonolens.media.capture import SOP_CLASSES
        from sonolens.media.photo import reporting_damage

        with reporting_damage():
            dataset = pydicom.dcmread(file)
        if (
            dataset.get("SOPClassUID") not in SOP_CLASSES
            or dataset.file_meta.get("TransferSyntaxUID") != pydicom.uid.ExplicitVRLittleEndian
        ):
            raise InputError("bad_dicom", "Only Secondary Capture files that Sonolens wrote are sent.")
        sender = AE(CALLING_TITLE)
        sender.connection_timeout = sender.acse_timeout = sender.dimse_timeout = TIMEOUT_S
        sender.add_requested_context(
            dataset.SOPClassUID, [pydicom.uid.ExplicitVRLittleEndian, pydicom.uid.ImplicitVRLittleEndian]
        )
        try:
            association = sender.associate(self.host, self.port, ae_title=self.title)
        except OSError as error:
            raise self._failure(f"cannot be found: {error.strerror}") from error
        if not association.is_established:
            refused = association.is_rejected or association.rejected_contexts
            raise self._failure("refused the connection or this kind of image" if refused else "did not answer")
        try:
            status = association.send_c_store(dataset).get("Status")
        finally:
            association.release()
        if status != 0 and status not in WARNING_STATUSES:
            raise self._failure(
                "did not confirm the image" if status is None else f"refused the image (status 0x{status:04X})"
            )

    def _failure(self, what: str) -> InputError:
        return InputError("pacs_failed", f"The PACS {self.title}@{self.host}:{self.port} {what}.")
