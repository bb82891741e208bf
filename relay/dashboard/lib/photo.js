// Makes a camera's photo small enough to send from a phone.

const LONGEST_SIDE = 1600;
const QUALITY = 0.85;

/**
 * A JPEG as the API takes it. Drawing it anew also drops its location.
 * @param {File} file
 */
export async function scaledPhoto(file) {
  const image = await createImageBitmap(file).catch(() => {
    throw new Error(`this browser cannot read ${file.name} as a picture; choose a JPEG, PNG or WebP file`);
  });
  const scale = Math.min(1, LONGEST_SIDE / Math.max(image.width, image.height));
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [image.width, image.height].map((side) => Math.ceil(side * scale));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  // JPEG has no transparency, and would show it as black.
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return { base64: canvas.toDataURL("image/jpeg", QUALITY).split(",")[1] };
}
