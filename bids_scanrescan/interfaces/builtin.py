"""The built-in method: files in, files out."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from bids_scanrescan.builtin.streams import segment_alone, segment_together
from bids_scanrescan.interfaces.tool_base import ToolInterface
from bids_scanrescan.io.images import read_scan, write_image
from bids_scanrescan.study.segmentation import Segmentation


class Builtin(ToolInterface):
    """One member is segmented alone, and several through their template."""

    def segment(self, folder: Path) -> list[Segmentation]:
        members = self.inputs.members
        images = (read_scan(member.scan.path) for member in members)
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
                )
            )
        return segmentations
