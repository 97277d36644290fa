from .capture import Capture as Capture
from .errors import InputError as InputError
