// What can be viewed and downloaded: name → label. Layers have the API's file names.

export const VIEWS = {
  result: "Edited photo",
  original: "Original photo",
  reflectance: "Surface colours (reflectance)",
  shading: "Light (shading)",
  "diffuse-shading": "Matte light (diffuse shading)",
  specular: "Highlights (specular)",
  normals: "Surface direction (normals)",
  depth: "Distance (depth)",
};

export const isLayer = (view) => view !== "result" && view !== "original";
