"""code_replace"""

from collections.abc import Sequence
from contextlib import suppress

from nava.domain.errors import ToolError
from nava.domain.files import listed
from nava.domain.tool import ToolContext
from nava.domain.words import counted
from nava.tools.code.edits import Draft, patch
from nava.tools.code.files import Scan, SourceFile, parse, syntax_errors
from nava.tools.code.patterns import Pattern
from nava.tools.code.rewriting import Rewrite, Splice, Template
from nava.tools.edit import narrowed
from nava.tools.text import Text, write_bytes

MAX_FILES = 5000
MAX_HELD_BYTES = 128 * 1024 * 1024


def replace(context: ToolContext, top: str, code: str, language: str, replacement: str) -> str:
    template = Template(pattern := Pattern(code, language), replacement)
    scan, count, held = Scan(context, top, pattern.words, language), 0, 0
    drafts: list[Draft] = []
    left: list[str] = []
    for file in scan.files(pattern.matches):
        try:
            rewrite = Rewrite(file, template)
        except RecursionError:
            raise _refusal(f"The matches in {file.path} are nested too deeply.") from None
        left += rewrite.left
        if rewrite.splices and (draft := _draft(file, rewrite.splices)).after != draft.before:
            if why := context.why_not_write(file.path):
                raise _refusal(f"{file.path} has a match. {why} Leave it out, or use code_edit.")
            drafts.append(draft)
            count, held = count + rewrite.count, held + len(draft.before)
        if len(drafts) > MAX_FILES or held > MAX_HELD_BYTES:
            raise _refusal(f"Over {MAX_FILES} files or 128 MB match. Give a smaller path.")
    _write_all(context, drafts)

    done = f"Replaced {counted(count, 'place')} in {counted(len(drafts), 'file')}."
    if not drafts:
        done = f"Nothing was changed. {'' if left else pattern.nothing_found()}"
    lines = [done]
    if left:
        lines.append(
            f"[Left alone, since the pattern does not name all that they hold: {listed(left, 50)}.]"
        )
    return "\n".join([*lines, *scan.notes(), patch(drafts)]).strip()


def _draft(file: SourceFile, splices: Sequence[Splice]) -> Draft:
    real = file.text.real.replace("\r\n", "\n")
    edited = file.text.splice([narrowed(at, real[at:end], new) for at, end, new in splices])
    view = Text(edited).view
    errors = syntax_errors(parse(view, file.language))
    if errors and len(errors) > len(before := syntax_errors(file.root)):
        line = next((each for each in errors if each not in before), errors[0])
        shown = view.split("\n")[line - 1].strip()[:200]
        raise _refusal(f"{file.path} would no longer parse, at line {line}: {shown}")
    return Draft(file.path, file.data, file.unmask(edited), file.text.view, view)


def _write_all(context: ToolContext, drafts: Sequence[Draft]) -> None:
    """The gateway rolls back only the paths that a call has declared."""
    paths = [context.root / draft.name for draft in drafts]
    for path, draft in zip(paths, drafts, strict=True):
        if path.resolve() != path or path.read_bytes() != draft.before:
            raise _refusal(f"{draft.name} was changed meanwhile. Send the call again.")
    for count, (path, draft) in enumerate(zip(paths, drafts, strict=True), 1):
        try:
            write_bytes(path, draft.after)
        except OSError as error:
            for written, undone in zip(paths[:count], drafts, strict=False):
                with suppress(OSError):
                    write_bytes(written, undone.before)
            why = f"{draft.name} cannot be written: {error.strerror}."
            if any(each.read_bytes() != d.before for each, d in zip(paths, drafts, strict=True)):
                raise ToolError(f"{why} Not all the files could be put back.") from error
            raise _refusal(why) from error


def _refusal(why: str) -> ToolError:
    return ToolError(f"Nothing was changed. {why}")
