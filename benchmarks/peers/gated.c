/* A yardstick for the gated kernel: the same generator and recorded rounds, vectorised by the compiler. */
#include <math.h>
#include <stdint.h>

#define LANES 2048
#define MIX(bits) a += b, b = (b << bits | b >> (32 - bits)) ^ a;
#define FIRST MIX(13) MIX(15) MIX(26) MIX(6)
#define SECOND MIX(17) MIX(29) MIX(16) MIX(24)
#define KEY(x, y, group) a += x, b += y + group;

#define DRAW                                                                                                           \
    uint32_t a = first + lane, b = done / 2;                                                                           \
    KEY(k0, k1, 0) FIRST KEY(k1, k2, 1) SECOND KEY(k2, k0, 2) FIRST KEY(k0, k1, 3) SECOND KEY(k1, k2, 4) FIRST KEY(k2, k0, 5)
#define STEP(word)                                                                                                     \
    {                                                                                                                  \
        int accepted = (float)(word) < chance[lane];                                                                   \
        chance[lane] *= accepted ? slowing : 1.0f, risk[lane] *= accepted ? kept : 1.0f;                               \
    }

void gated(uint32_t k0, uint32_t k1, uint32_t runs, const uint32_t *rounds, int points, double c1, double c2,
           double beta, double r0, double *sums, double *squares) {
    const uint32_t k2 = k0 ^ k1 ^ 0x1BD11BDA;
    const float kept = 1 - c2, slowing = pow(1 - c2, beta);
    float risk[LANES], chance[LANES];
    for (uint32_t first = 0; first < runs; first += LANES) {
        for (int lane = 0; lane < LANES; lane++) risk[lane] = r0, chance[lane] = c1 * pow(r0, beta) * 0x1p32;
        uint32_t done = 0;
        for (int point = 0; point < points; point++) {
            while (done < rounds[point]) {
                if (done % 2 || done + 1 == rounds[point]) {
                    for (int lane = 0; lane < LANES; lane++) { DRAW STEP(done % 2 ? b : a) }
                    done += 1;
                } else {
                    for (int lane = 0; lane < LANES; lane++) { DRAW STEP(a) STEP(b) }
                    done += 2;
                }
            }
            double sum = 0, square = 0;
            for (int lane = 0; lane < LANES; lane++) sum += risk[lane], square += (double)risk[lane] * risk[lane];
            sums[point] += sum, squares[point] += square;
        }
    }
}
