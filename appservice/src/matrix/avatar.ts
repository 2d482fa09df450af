import { createHash } from 'node:crypto';
import { PNG } from 'pngjs';

const SIZE = 96;

/** Red, green and blue from 0 to 255, for a hue in turns. */
function colour(hue: number, saturation: number, lightness: number): number[] {
  const reach = saturation * Math.min(lightness, 1 - lightness);
  return [0, 8, 4].map((offset) => {
    const position = (offset + hue * 12) % 12;
    return 255 * (lightness - reach * Math.max(-1, Math.min(position - 3, 9 - position, 1)));
  });
}

/** A rosette whose colours and petals follow from the name alone. It is round, since clients crop to a circle. */
export function drawAvatar(name: string): Buffer {
  const hash = createHash('sha256').update(name).digest();
  const share = (index: number) => hash.readUInt16BE(2 * index) / 0x10000;
  const [hue, petals, turn] = [share(0), 3 + Math.floor(share(1) * 6), share(2) * 2 * Math.PI];
  const depth = 0.12 + share(3) * 0.18;
  const accent = (hue + 0.15 + share(4) * 0.7) % 1;
  const ground = colour(hue, 0.55, 0.3 + share(5) * 0.12);
  const layers = [
    { radius: 0.62, wave: depth, paint: colour(hue, 0.7, 0.86) },
    { radius: 0.22 + share(6) * 0.12, wave: share(7) < 0.5 ? 0 : -depth, paint: colour(accent, 0.7, 0.48) },
  ];

  const image = new PNG({ width: SIZE, height: SIZE });
  for (let pixel = 0; pixel < SIZE * SIZE; pixel++) {
    const centred = (index: number) => (2 * index + 1) / SIZE - 1;
    const [x, y] = [centred(pixel % SIZE), centred(Math.floor(pixel / SIZE))];
    const ripple = Math.cos(petals * Math.atan2(y, x) + turn);
    let shade = ground;
    for (const { radius, wave, paint } of layers) {
      // How much of the pixel lies inside the outline, which smooths its edge.
      const cover = Math.max(
        0,
        Math.min(1, 0.5 + ((radius * (1 + wave * ripple) - Math.hypot(x, y)) * SIZE) / 3),
      );
      shade = shade.map((under, channel) => under + ((paint[channel] ?? 0) - under) * cover);
    }
    image.data.set([...shade.map(Math.round), 255], 4 * pixel);
  }
  return PNG.sync.write(image);
}
