// The parts of Leaflet that the map uses. This file is not served.

declare namespace Leaflet {
  type LatLngTuple = [latitude: number, longitude: number];

  interface Point {
    x: number;
    y: number;
  }

  interface Bounds {
    contains(point: LatLngTuple): boolean;
    pad(share: number): Bounds;
  }

  interface Layer {
    addTo(map: Map): this;
    remove(): this;
    on(event: "click", listener: () => void): this;
  }

  interface LayerGroup extends Layer {
    addLayer(layer: Layer): this;
    clearLayers(): this;
  }

  interface GridLayer extends Layer {
    createTile(
      coordinates: Point & { z: number },
      done: (error: Error | null, tile: HTMLElement) => void,
    ): HTMLElement;
  }

  interface Map {
    scrollWheelZoom: { enable(): void; disable(): void };
    on(event: "focus" | "blur" | "click" | "movestart" | "moveend", listener: () => void): this;
    getContainer(): HTMLElement;
    getCenter(): { lat: number; lng: number };
    getZoom(): number;
    getSize(): Point;
    getBounds(): Bounds;
    project(point: LatLngTuple, zoom: number): Point;
    /** In metres. */
    distance(from: LatLngTuple, to: LatLngTuple): number;
    fitBounds(
      points: LatLngTuple[],
      options: { padding: number[]; maxZoom?: number; animate?: boolean },
    ): this;
    zoomIn(): this;
    zoomOut(): this;
    invalidateSize(): this;
    remove(): this;
  }

  interface Library {
    map(container: HTMLElement, options: JsonObject): Map;
    gridLayer(options: JsonObject): GridLayer;
    layerGroup(): LayerGroup;
    polyline(points: LatLngTuple[], options: { className: string; interactive: boolean }): Layer;
    divIcon(options: { html: HTMLElement; className: string; iconSize: number[] }): object;
    marker(point: LatLngTuple, options: { icon: object; keyboard: boolean }): Layer;
  }
}
