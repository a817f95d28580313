"""The built-in method: files in, files out."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from bids_scanrescan.builtin.head_size import HeadSizeUnknown, intracranial
from bids_scanrescan.builtin.streams import segment_alone, segment_together
from bids_scanrescan.interfaces.tool_base import ToolInterface
from bids_scanrescan.io.images import read_scan, write_image
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.participant_record import HeadSize, Scale
from bids_scanrescan.study.records import Placement
from bids_scanrescan.study.segmentation import Segmentation


class Builtin(ToolInterface):
    """One member is segmented alone, and several through their template."""

    def segment(self, folder: Path) -> list[Segmentation]:
        members = self.inputs.members
        head_sizes: list[HeadSize] = []

        def scans() -> Iterator[Image]:
            """Each is read once, and only one is in memory at a time."""
            for index, member in enumerate(members):
                image = read_scan(member.scan.path)
                head_sizes.append(_head_size(image, member.placement, folder / f"icv_{index}.nii"))
                yield image

        images = scans()
        placements = [member.placement for member in members]
        template = None
        # The order of a threaded sum, and so its last digits, would depend on the thread count.
        with threadpool_limits(1):
            if len(members) == 1:
                results = [segment_alone(next(images), placements[0])]
            else:
                results, mean = segment_together(images, placements)
                template = folder / "template.nii"
                write_image(template, mean)
        segmentations = []
        for index, result in enumerate(results):
            path = folder / f"labels_{index}.nii"
            write_image(path, result.labels)
            change_map = None
            if result.change_map:
                change_map = folder / f"change_{index}.nii"
                write_image(change_map, result.change_map)
            segmentations.append(
                Segmentation(
                    path,
                    volumes=result.volumes,
                    template=template,
                    structure_problems=result.problems,
                    change_map=change_map,
                    scale=result.scale,
                    notes=result.notes,
                    head_size=_rescaled(head_sizes[index], result.scale),
                )
            )
        return segmentations


def _head_size(image: Image, placement: Placement, path: Path) -> HeadSize:
    try:
        found = intracranial(image, placement)
    except HeadSizeUnknown as reason:
        return HeadSize(None, reason=str(reason))
    write_image(path, found.fraction)
    return HeadSize(found.volume_mm3, str(path))


def _rescaled(head_size: HeadSize, scale: Scale | None) -> HeadSize:
    """The scanner's scale comes out of the head size as it does out of the structures."""
    if scale is None or head_size.volume_mm3 is None:
        return head_size
    return replace(head_size, volume_mm3=head_size.volume_mm3 * math.exp(-scale.removed_pct / 100))
