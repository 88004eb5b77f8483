"""Open a storage file as whatever its first bytes say that it is."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from rm_learning.errors import InputError
from rm_learning.labeling.bags.storage import database, mcap, ros1
from rm_learning.labeling.bags.storage.chunks import zstd
from rm_learning.labeling.bags.storage.contract import Storage

ZSTD = b'\x28\xb5\x2f\xfd'

_UNREAD = {
    b'#ROSRECORD V1': 'a ROS 1 bag of format 1, which `rosbag fix` converts',
    b'#ROSLOG V1': 'a ROS 1 bag of format 1, which `rosbag fix` converts',
    b'#ROSBAG V1': 'a ROS 1 bag of format 1, which `rosbag fix` converts',
    b'\x1f\x8b': 'a gzip file; unpack it first',
    b'PK\x03\x04': 'a zip archive; unpack it first',
    b'\xfd7zXZ': 'an xz file; unpack it first',
    b'7z\xbc\xaf': 'a 7z archive; unpack it first',
    b'BZh': 'a bzip2 file; unpack it first',
    b'\x04\x22\x4d\x18': 'an lz4 file; unpack it first',
    ZSTD: 'packed twice; unpack it first',
    b'ULog': 'a PX4 ULog, which is not read',
    b'\x89HDF': 'an HDF5 file, which is not read',
    b'PAR1': 'a Parquet file, which is not read',
    b'RRF': 'a Rerun recording, which is not read',
    b'version https://git-lfs': 'a Git LFS pointer; run `git lfs pull`',
}


def open_storage(file: Path, stack: ExitStack) -> Storage:
    """`stack` closes the file, and removes any scratch copy."""

    def scratch() -> Path:
        return Path(stack.enter_context(TemporaryDirectory(prefix='rm_learning-')), 'copy')

    if file.exists() and not file.is_file():
        raise InputError('not a plain file')
    stream, whole = stack.enter_context(file.open('rb')), True
    if stream.peek(4).startswith(ZSTD):
        whole = _unpack(file, file := scratch())
        stream = stack.enter_context(file.open('rb'))
    head = stream.read(512)
    storage: Storage
    if head.startswith(mcap.MAGIC):
        storage = mcap.McapFile(stream)
    elif head.startswith(ros1.MAGIC):
        storage = ros1.Ros1File(stream)
    elif head.startswith(database.MAGIC):
        storage = database.Database(file, stack, scratch)
    else:
        raise InputError(
            _what(head) if whole or head else 'it is cut short, and none of it unpacks'
        )
    storage.whole &= whole
    return storage


def _unpack(file: Path, plain: Path) -> bool:
    with zstd.open(file) as packed, plain.open('wb') as out:
        try:
            while block := packed.read1(1 << 20):
                out.write(block)
        except (EOFError, zstd.ZstdError):
            return False
    return True


def _what(head: bytes) -> str:
    if head[257:262] == b'ustar':
        return 'it is a tar archive; unpack it first'
    named = (f'it is {name}' for magic, name in _UNREAD.items() if head.startswith(magic))
    return next(named, 'not an mcap, sqlite3 or ROS 1 bag file') if head else 'it is empty'
