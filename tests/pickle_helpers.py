"""Load the pickles in tests/stored, and list the globals that a pickle refers to."""

import io
import pickle
from pathlib import Path


class RecordingUnpickler(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.global_names = set()

    def find_class(self, module, name):
        self.global_names.add(f"{module}.{name}")
        # The stored user-defined losses name the module that they were defined in at the time.
        module = "tests.sample_losses" if module == "tests.losses" else module
        return super().find_class(module, name)


def load_stored_pickle(file_name):
    return RecordingUnpickler((Path(__file__).parent / "stored" / file_name).read_bytes()).load()


def get_boostloss_globals(data):
    unpickler = RecordingUnpickler(data)
    unpickler.load()
    return {name for name in unpickler.global_names if name.startswith("boostloss")}
