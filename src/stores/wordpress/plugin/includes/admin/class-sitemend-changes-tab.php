<?php
/**
 * The tab "Changes".
 *
 * @package sitemend
 */

/**
 * Lists what sitemend has written, newest first, with a button that takes each change back.
 */
final class Sitemend_Changes_Tab {
	/** A change with more edits has the rest folded. */
	private const EDITS_IN_SIGHT = 5;

	/**
	 * Draws the tab.
	 *
	 * @param Sitemend_Watched_Site $site The site.
	 * @return string|WP_Error
	 */
	public static function html( Sitemend_Watched_Site $site ) {
		$listing = $site->read_page( '/changes' );
		if ( is_wp_error( $listing ) ) {
			return $listing;
		}
		$headings = array( __( 'Where and when', 'sitemend' ), __( 'What was changed', 'sitemend' ), __( 'State', 'sitemend' ) );
		$row      = static fn( array $change ) => array( self::where( $site, $change ), self::what( $site, $change ), self::state( $site, $change ) );
		return Sitemend_Admin_Html::table( 'changes', $headings, array_map( $row, $listing['changes'] ), __( 'sitemend has changed nothing yet.', 'sitemend' ) )
			. Sitemend_Admin_Html::paging( $listing );
	}

	/**
	 * Draws a change's place, page and time.
	 *
	 * @param Sitemend_Watched_Site $site   The site.
	 * @param array                 $change The change.
	 */
	private static function where( Sitemend_Watched_Site $site, array $change ): string {
		$place = empty( $change['place'] ) ? '' : '<p><strong>' . Sitemend_Admin_Html::text( ucfirst( $change['place'] ) ) . '</strong></p>';
		return $place . $site->page_links( $change['page'] ) . Sitemend_Admin_Html::paragraph( Sitemend_Watched_Site::local_time( $change['at'] ), 'description' );
	}

	/**
	 * Draws a change's edits, and its diff for a user who may read that.
	 *
	 * @param Sitemend_Watched_Site $site   The site.
	 * @param array                 $change The change.
	 */
	private static function what( Sitemend_Watched_Site $site, array $change ): string {
		$edits = array_map( static fn( array $edit ) => self::edit( $site, $edit ), $change['edits'] );
		$rest  = array_splice( $edits, self::EDITS_IN_SIGHT );
		$html  = implode( '', $edits );
		if ( $rest ) {
			/* translators: %s: a number. */
			$html .= Sitemend_Admin_Html::disclosure( sprintf( _n( '%s more edit', '%s more edits', count( $rest ), 'sitemend' ), number_format_i18n( count( $rest ) ) ), implode( '', $rest ) );
		}
		if ( $site->may_read( $change['document'] ) ) {
			$html .= Sitemend_Admin_Html::disclosure( __( 'Show the stored text', 'sitemend' ), Sitemend_Admin_Html::diff( $change['lines'] ) );
		}
		return $html;
	}

	/**
	 * Draws one edit, with its evidence.
	 *
	 * @param Sitemend_Watched_Site $site The site.
	 * @param array                 $edit The edit.
	 */
	private static function edit( Sitemend_Watched_Site $site, array $edit ): string {
		$labels = array(
			'link-repointed' => __( 'Link changed:', 'sitemend' ),
			'link-rewritten' => __( 'Link respelt:', 'sitemend' ),
			'link-removed'   => __( 'Link removed:', 'sitemend' ),
			'link-added'     => __( 'Link added:', 'sitemend' ),
			'text-repaired'  => __( 'Text repaired:', 'sitemend' ),
		);
		// A link that is only respelt may differ in just the part that shortening drops.
		$shown = static fn( string $text ) => '<code>' . Sitemend_Admin_Html::text( 'link-rewritten' === $edit['kind'] ? $text : $site->short_address( $text ) ) . '</code>';
		$texts = array_map( $shown, array_filter( array( $edit['old'], $edit['new'] ), 'is_string' ) );
		return '<p>' . esc_html( $labels[ $edit['kind'] ] ?? __( 'Edited:', 'sitemend' ) ) . ' ' . implode( ' → ', $texts ) . '</p>'
			. Sitemend_Admin_Html::paragraph( Sitemend_Admin_Html::sentence( $edit['evidence'] ?? '' ), 'description' );
	}

	/**
	 * Draws whether a change still stands, and the button that undoes it.
	 *
	 * @param Sitemend_Watched_Site $site   The site.
	 * @param array                 $change The change.
	 */
	private static function state( Sitemend_Watched_Site $site, array $change ): string {
		$labels = array(
			'written'     => __( 'Written', 'sitemend' ),
			'in-doubt'    => __( 'Not confirmed yet', 'sitemend' ),
			'rolled-back' => __( 'Taken back by sitemend', 'sitemend' ),
			'undone'      => __( 'Undone', 'sitemend' ),
		);
		$html   = Sitemend_Admin_Html::paragraph( $labels[ $change['state'] ] ?? $change['state'] );
		if ( 'written' === $change['state'] && $site->may_write() ) {
			$html .= Sitemend_Admin_Html::form( 'undo', array( 'change' => $change['id'] ), __( 'Undo', 'sitemend' ) );
		}
		return $html;
	}
}
