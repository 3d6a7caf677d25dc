"""Finding secrets in text, hiding them behind masks, and putting them back."""

from nava.domain.secrets.file_names import MAX_SECRET_FILE_BYTES, is_secret_file
from nava.domain.secrets.masker import Masker, mask_file
from nava.domain.secrets.masks import Masked, has_mask
from nava.domain.secrets.personal import FILTERS
from nava.domain.secrets.shapes import has_key_shape

__all__ = [
    "FILTERS",
    "MAX_SECRET_FILE_BYTES",
    "Masked",
    "Masker",
    "has_key_shape",
    "has_mask",
    "is_secret_file",
    "mask_file",
]
