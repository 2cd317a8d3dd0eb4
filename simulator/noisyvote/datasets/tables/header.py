"""Finding a table's header, which may take several lines, and the columns' names in it."""

from collections import Counter
from itertools import pairwise

from noisyvote.datasets.tables.profile import MARGIN, RowProfile
from noisyvote.datasets.tables.records import Record
from noisyvote_hw.errors import InputError

_MOST_LINES = 3  # of a header, above and below its main line


def find_header(
    records: list[Record], profile: RowProfile, has_header: bool | None, known_name: str | None
) -> int | None:
    """Return the index of the header's main line among the records, or None if none is found.

    `has_header` is True if the user says that there is one. `known_name` is a name that it should contain.
    """
    top = records[:MARGIN]
    first_row = next((at for at, record in enumerate(top) if profile.is_plain_row(record)), len(top))
    naming = [at for at, record in enumerate(top) if known_name and holds_name(record, known_name)]
    if len(naming) == 1 and naming[0] <= first_row and profile.is_wide(top[naming[0]]):
        return naming[0]
    wide = [at for at in range(first_row) if profile.is_wide(top[at])]
    if not profile.numeric:
        return wide[0] if wide else None
    if only_words := [at for at in wide if profile.is_prose(top[at])]:
        return _likeliest(top, only_words, profile)
    for at in wide:
        if profile.words(top[at]) and len(top[at].cells) >= profile.width:
            if not has_header and not _numbers_are_names(top[at], profile):
                raise _undecided(top[at])
            return at
    if first_row < len(top) and has_header is None and _counts_columns(top[first_row], profile):
        return first_row
    return None


def holds_name(record: Record, name: str) -> bool:
    """Return whether one of the record's cells is this name, apart from letter case and spacing."""
    words = name.casefold().split()
    return any(cell.casefold().split() == words for cell in set(record.cells))


def commented_header(comments: list[Record], first_row_line: int, profile: RowProfile) -> Record | None:
    """Return the header if it is the comment just above the first row, as NumPy writes it."""
    for line, (first, *rest) in comments:
        if line == first_row_line - 1:
            for cells in ((first.lstrip("# "), *rest), tuple(rest)):
                if len(cells) == profile.width and profile.words(Record(line, cells)):
                    return Record(line, cells)
    return None


def join_header(records: list[Record], main: int, profile: RowProfile) -> tuple[Record, range]:
    """Return the header as one record, and the indices of the records that it is made of.

    Where the main line leaves a column without a name of its own, the lines next to it supply one. These two lines
    name the columns `time`, `Inlet temp`, `flow` and `Outlet temp`:

        time | Inlet |      | Outlet
             | temp  | flow | temp
    """
    header = records[main]
    if not _lacks_names(header, profile):
        return header, range(main, main + 1)
    first = last = main
    while first > max(0, main - _MOST_LINES) and _continues_upwards(records[first - 1], records[first], profile):
        first -= 1
    while last + 1 < min(len(records), main + _MOST_LINES) and _continues_downwards(records, last, profile):
        last += 1
    lines = records[first : last + 1]
    width = max(len(line.cells) for line in lines)
    levels = [_level_of_name(lines, main - first, column) for column in range(width)]
    names = [lines[level].cell(column) for column, level in enumerate(levels)]
    if not header.cell(0) and _count_up([row.cell(0) for row in records[last + 1 : last + 11]]):
        names[0] = ""  # a row index, which a line above or below does not make a feature
    uses = Counter(names)
    for column, name in enumerate(names):
        if name and uses[name] > 1:
            groups = [_group_over(line, column) for line in lines[: levels[column]]]
            names[column] = " ".join(filter(None, [*groups, name]))
    return Record(header.line, tuple(names)), range(first, last + 1)


def _lacks_names(header: Record, profile: RowProfile) -> bool:
    """Return whether a column in use has no name, or the same name as another."""
    if len(header.cells) < profile.width:  # no sheet was saved so: it is R's header, or a mistake
        return False
    names = [header.cell(column) for column in profile.used]
    return not all(names) or len(set(names)) < len(names)


def _continues_upwards(above: Record, line: Record, profile: RowProfile) -> bool:
    """Return whether the record above a line of the header belongs to the header, and is not a title."""
    if above.line != line.line - 1 or len(above.cells) < profile.width or profile.numbers(above):
        return False
    is_one_phrase = not any(above.cells[1:])
    starts_a_name = not above.cells[0] or line.cell(0) in ("", above.cells[0]) or _is_group(above, line, 0)
    return starts_a_name and not is_one_phrase


def _continues_downwards(records: list[Record], at: int, profile: RowProfile) -> bool:
    """Return whether the record below this line of the header belongs to the header, and is not the first row."""
    line, below = records[at : at + 2]
    if below.line != line.line + 1 or not any(map(str.isalnum, "".join(below.cells))):
        return False
    if not profile.numbers(below):
        return profile.is_prose(below)
    # Numbers may name the members of a group, such as sensors 1, 2 and 3. Then they count up, and nothing else follows.
    members = [cell for column, cell in enumerate(below.cells) if cell and cell != line.cell(column)]
    has_group = any(_is_group(line, below, column) for column in profile.used)
    return has_group and _count_up(members) and len(members) < len(profile.used)


def _count_up(cells: list[str]) -> bool:
    """Return whether the cells are whole numbers that go up by 1."""
    are_whole = all(cell.isdecimal() and len(cell) < 10 for cell in cells)
    return are_whole and all(int(b) - int(a) == 1 for a, b in pairwise(cells))


def _level_of_name(lines: list[Record], main: int, column: int) -> int:
    """Return the index of the header's line that gives this column its own name."""
    above = [level for level in range(main) if lines[level].cell(column)]
    if above and not lines[main].cell(column):  # a cell that is merged downwards
        return above[-1]
    level = main
    for line, below in pairwise(lines[main:]):
        next_has_own_name = not line.cell(column + 1) and any(upper.cell(column + 1) for upper in lines[:level])
        if line.cell(column) and (next_has_own_name or not _is_group(line, below, column)):
            break
        level += 1
    return level


def _is_group(line: Record, below: Record, column: int) -> bool:
    """Return whether a cell of the header spans several columns, which the line below names one by one."""
    name = line.cell(column)
    if not name or not below.cell(column):
        return False
    is_merged = not line.cell(column + 1) and bool(below.cell(column + 1))
    is_repeated = name == line.cell(column + 1) or (column > 0 and name == line.cell(column - 1))
    return is_merged or is_repeated


def _group_over(line: Record, column: int) -> str:
    """Return the text that spans this column. A merged cell has its text in its first column alone."""
    return next(filter(None, reversed(line.cells[: column + 1])), "")


def _likeliest(top: list[Record], candidates: list[int], profile: RowProfile) -> int:
    """Choose the header among several lines of words: titles come before it, and units straight after it."""
    fullest = max(min(top[at].filled, len(profile.used)) for at in candidates)
    *earlier, at = (at for at in candidates if top[at].filled >= fullest)
    while len(profile.used) > 2 and at - 1 in earlier and top[at - 1].line == top[at].line - 1:
        at -= 1
    if at - 1 in candidates and at >= 2 and top[at - 1].line == top[at].line - 1:
        groups, names = top[at - 2 : at]  # two lines may name every column between them, with the units below
        name_all = all(groups.cell(column) or names.cell(column) for column in profile.used)
        if name_all and _continues_upwards(groups, names, profile):
            return at - 1
    return at


def _numbers_are_names(record: Record, profile: RowProfile) -> bool:
    """Return True for a header such as `400,410,420,y`, and False for `5.1,oops,1.4`, which may be a mistyped row."""
    numbers = profile.numbers(record)
    if not all(cell.isdecimal() and len(cell) < 10 for cell in numbers):
        return False
    return len(profile.words(record)) > len(numbers) or all(int(a) < int(b) for a, b in pairwise(numbers))


def _counts_columns(record: Record, profile: RowProfile) -> bool:
    """Return whether the record is the header 0,1,2,... that pandas gives to columns without names."""
    numbers = profile.numbers(record)
    if numbers != [str(count) for count in range(len(numbers))]:
        return False
    if not record.cells[0] and 0 in profile.numeric and all(profile.numeric[0][1:]):  # above pandas' index
        return True
    columns = [cells[1:] for cells in profile.numeric.values() if len(cells) > 1]
    unlike_the_rows = any(not any(cell.lstrip("-").isdecimal() for cell in cells) for cells in columns)
    too_long_for_chance = len(numbers) > 2
    if unlike_the_rows != too_long_for_chance:
        raise _undecided(record)
    return unlike_the_rows


def _undecided(record: Record) -> InputError:
    shown = ", ".join(record.cells[:6])[:80]
    remedy = "give every column a name in words, or say `header: true` or `header: false`"
    return InputError(f"line {record.line} ({shown}) could be the header or a row; {remedy}")
