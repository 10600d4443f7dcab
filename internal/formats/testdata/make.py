"""Writes the files in this folder with NumPy, Pillow, ImageMagick, OpenCV, rasterio and nibabel.

expected.npz holds what those libraries read back from each, under the file's name.
"""

import subprocess
from pathlib import Path

import cv2
import nibabel as nib
import numpy as np
import rasterio
from PIL import Image, ImageOps

HERE = Path(__file__).parent
PHOTO = Image.open(HERE / "../../cmd/crfine/sample/astronaut.jpg").resize((29, 19))
expected = {}


def note_picture(name):
    picture = ImageOps.exif_transpose(Image.open(HERE / name))
    if picture.mode != "I;16":
        picture = picture.convert("L" if picture.mode in ("1", "L", "LA", "I") else "RGB")
    expected[name] = np.array(picture)


def save_picture(name, picture=PHOTO, **options):
    picture.save(HERE / name, **options)
    note_picture(name)


def pictures():
    for subsampling in ("4:4:4", "4:2:2", "4:2:0"):
        save_picture(f"{subsampling.replace(':', '')}.jpg", subsampling=subsampling, optimize=True)
    save_picture("progressive.jpg", progressive=True, quality=95, restart_marker_blocks=3)
    save_picture("restarts.jpg", restart_marker_blocks=1, quality=100)
    save_picture("narrow.jpg", PHOTO.resize((3, 5)), optimize=True)
    save_picture("rgb.jpg", keep_rgb=True, optimize=True)
    save_picture("grey.jpg", PHOTO.convert("L"), optimize=True)
    save_picture("cmyk.jpg", PHOTO.convert("CMYK"), optimize=True)
    save_picture("rgb.png")
    for name, options in {
        "ycck.jpg": "-colorspace CMYK",
        "440.jpg": "-sampling-factor 1x2",
        "411.jpg": "-sampling-factor 4x1",
        "runs.bmp": "-colors 20",
    }.items():
        subprocess.run(["convert", HERE / "rgb.png", *options.split(), HERE / name], check=True)
        note_picture(name)

    small = PHOTO.resize((7, 5))
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        save_picture(f"exif{orientation}.jpg", small, exif=exif, optimize=True)
    save_picture("exif8.png", small, exif=exif)
    for mode in ("1", "L", "LA", "RGBA", "P"):
        picture = small.quantize(8) if mode == "P" else small.convert(mode)
        if "A" in mode:
            picture.putalpha(small.convert("L"))
        save_picture(f"mode_{mode.lower()}.png", picture)
    save_picture("deep.png", Image.fromarray(np.array(small.convert("L"), np.uint16) * 250))
    save_picture("rgb.bmp", small)
    save_picture("grey.bmp", small.convert("L"))
    save_picture("palette.gif", small.quantize(8))
    save_picture("lzw.tif", small, compression="tiff_lzw")

    small.save(HERE / "refused_geo.tif", tiffinfo={33550: (1.0, 1.0, 0.0)})
    small.save(HERE / "refused_pages.tif", save_all=True, append_images=[small])
    small.save(HERE / "refused_big.tif", big_tiff=True)
    small.convert("YCbCr").save(HERE / "refused_ycbcr.tif")


def tiffs():
    small = PHOTO.resize((7, 5))
    save_picture("cmyk.tif", small.convert("CMYK"), compression="tiff_lzw")
    save_picture("grey_alpha.tif", small.convert("1").convert("LA"), compression="packbits")
    save_picture("int32.tif", small.convert("I"))
    bands = np.array(PHOTO).astype("f4").transpose(2, 0, 1)
    five = np.concatenate([bands, -bands[:2]]) * 100
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    for name, values, options in [
        ("float.tif", bands[:1] / 7, {"compress": "lzw", "predictor": 3, "blockysize": 4}),
        ("floats.tif", bands / 4, {"compress": "deflate", "predictor": 3, "endianness": "big"}),
        ("planes.tif", bands.astype("u1"), {"interleave": "band", "compress": "lzw", **tiles}),
        ("five.tif", five.astype("i2"), {"compress": "deflate", "predictor": 2, **tiles}),
    ]:
        count, height, width = values.shape
        with rasterio.open(
            HERE / name, "w", "GTiff", width, height, count, dtype=values.dtype, **options
        ) as file:
            file.write(values)
        expected[name] = values.transpose(1, 2, 0).squeeze()
    cv2.imwrite(str(HERE / "opencv_alpha.tif"), np.dstack([small, small.convert("L")]))
    expected["opencv_alpha.tif"] = np.array(small)[..., ::-1]


def rare_tiffs():
    """Bits in reverse order, and tiles that are left out. GDAL says what they hold."""
    small = PHOTO.resize((7, 5))
    for name, picture, compression in [
        ("reversed.tif", small, "raw"),
        ("reversed_lzw.tif", small, "tiff_lzw"),
        ("reversed_float.tif", small.convert("F"), "tiff_adobe_deflate"),
        ("reversed_fax.tif", small.convert("1"), "group4"),
    ]:
        picture.save(HERE / name, compression=compression, tiffinfo={266: 2})
    corner = np.zeros((3, 19, 29), "u1")
    corner[:, 16:, :16] = np.array(PHOTO)[16:, :16].transpose(2, 0, 1)
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    for name, values, options in [
        ("sparse_float.tif", corner[:1].astype("f4"), tiles),
        ("sparse_rgb.tif", corner, {"compress": "deflate", **tiles}),
        ("sparse_strips.tif", corner[:1], {"blockysize": 4}),
        ("sparse_palette.tif", corner[:1] // 64, {"photometric": "palette", **tiles}),
        ("refused_sparse.tif", corner[:1] + 7, {"nodata": 7, **tiles}),
    ]:
        shape = *values.shape[::-1], None, None, values.dtype
        with rasterio.open(HERE / name, "w", "GTiff", *shape, sparse_ok=True, **options) as file:
            if "photometric" in options:
                file.write_colormap(1, {i: (9, 60 * i, 200) for i in range(4)})
            file.write(values)
    for path in [*HERE.glob("reversed*.tif"), *HERE.glob("sparse*.tif")]:
        with rasterio.open(path) as file:
            expected[path.name] = file.read().transpose(1, 2, 0).squeeze()
    expected["reversed_fax.tif"] *= 255
    expected["sparse_palette.tif"] = expected["sparse_palette.tif"][..., None] * [0, 60, 0]
    expected["sparse_palette.tif"] += [9, 0, 200]
    small.save(HERE / "exif3.tif", tiffinfo={274: 3})
    note_picture("exif3.tif")


def arrays():
    values = np.arange(24).reshape(2, 3, 4)
    forms = {
        "half.npy": (values / 4).astype("f2"),
        "big_endian.npy": (values - 9).astype(">i4"),
        "fortran.npy": np.asfortranarray(values / 8),
        "bool.npy": values % 3 == 0,
    }
    for name, array in forms.items():
        np.save(HERE / name, array)
    with (HERE / "version3.npy").open("wb") as file:
        np.lib.format.write_array(file, values.astype("u8"), version=(3, 0))
    np.savez(HERE / "stored.npz", values)
    np.savez_compressed(HERE / "named.npz", probabilities=values, name="case")
    expected.update(forms, **dict.fromkeys(["version3.npy", "stored.npz", "named.npz"], values))

    np.save(HERE / "refused_pickle.npy", np.array({"cam": 1}))
    np.save(HERE / "refused_complex.npy", values * 1j)
    np.save(HERE / "refused_records.npy", np.zeros(2, [("a", "f4")]))
    np.savez(HERE / "refused_two.npz", a=values, b=values)


def volumes():
    """Each has voxels of 0.5 by 2 by 3 mm, on the same oblique grid."""
    values = np.arange(120, dtype="f4").reshape(5, 4, 3, 2)
    rotation = nib.eulerangles.euler2mat(0.3, 0.2, 0.1)
    affine = nib.affines.from_matvec(rotation @ np.diag([-0.5, 2, 3]), [10, -20, 30])

    def save(name, volume):
        nib.save(volume, HERE / name)
        read = nib.load(HERE / name).get_fdata()
        expected[name] = read.reshape(5, 4, 3, -1).T.astype("f4")

    save("plain.nii", nib.Nifti1Image(values[..., 0], affine))
    save("channels.nii.gz", nib.Nifti1Image(values, affine))
    save("vector.nii.gz", nib.Nifti1Image(values[:, :, :, None], affine))
    save("version2.nii.gz", nib.Nifti2Image(values, affine))
    save("scaled.nii.gz", nib.Nifti1Image(values * 7.3 - 100, affine, dtype="i2"))
    save("big_endian.nii.gz", nib.Nifti1Image(values, affine, nib.Nifti1Header(endianness=">")))
    volume = nib.Nifti1Image(values, None)
    volume.set_qform(affine, code=1)
    volume.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"an extension"))
    save("qform.nii.gz", volume)
    volume = nib.Nifti1Image(values, np.diag([1e3, 1e3, 1e3, 1]) @ affine)
    volume.header.set_xyzt_units("micron")
    save("microns.nii.gz", volume)


pictures()
tiffs()
rare_tiffs()
arrays()
volumes()
np.savez_compressed(
    HERE / "expected.npz", **{k: np.ascontiguousarray(v, "<f4") for k, v in expected.items()}
)
